"""The `hexjax` command."""

from collections.abc import Sequence

from hexjax.cli import agents, games
from runjax.cli import Commands, run_command

_COMMANDS: Commands = {
    "demo": agents.demo,
    "train": agents.train,
    "evaluate": agents.evaluate,
    "bench": agents.bench,
    "play": games.play,
    "games list": games.list_games,
    "games fetch": games.fetch,
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("hexjax", "Text-game agents that explain themselves.", _COMMANDS, argv)
