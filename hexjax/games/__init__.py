"""Z-machine text games under a watchdog, with valid actions. Nothing here imports JAX."""

from hexjax.games.catalogue import Listing, fetch_game, find_game, list_games
from hexjax.games.game import Game
from hexjax.games.observation import Observation
from hexjax.games.playable import Playable
from hexjax.games.records import GameInfo, Outcome
from hexjax.games.things import Thing
from hexjax.games.transcripts import Transcript, read_transcripts, write_transcripts
from hexjax.games.valid_actions import Action

__all__ = [
    "Action",
    "Game",
    "GameInfo",
    "Listing",
    "Observation",
    "Outcome",
    "Playable",
    "Thing",
    "Transcript",
    "fetch_game",
    "find_game",
    "list_games",
    "read_transcripts",
    "write_transcripts",
]
