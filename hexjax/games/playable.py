"""What explaining needs of any game: start here, try these commands, tell me the outcomes."""

from collections.abc import Sequence
from typing import Protocol

from hexjax.games.observation import Observation
from hexjax.games.records import Outcome
from hexjax.games.valid_actions import Action


class Playable(Protocol):
    """A game whose every state can be played on from. The states themselves are opaque.

    A command that the game cannot take changes nothing, and its result has an `error`.
    """

    name: str
    idle: str
    """A command that lets one turn pass."""
    default_seed: int
    """What `start` uses without one."""

    @property
    def templates(self) -> Sequence[str]:
        """Commands with "OBJ" slots, which may do what the valid actions miss. May be empty."""

    def walkthrough(self) -> list[str]:
        """A solution under `default_seed`, or none."""

    def start(self, seed: int | None = None) -> Observation:
        """The opening. The same seed gives the same game."""

    def step_all(
        self, observations: Sequence[Observation], commands: Sequence[str]
    ) -> list[Observation]:
        """All that a player would see after each command."""

    def try_all(
        self,
        origins: Sequence[Outcome | Observation],
        commands: Sequence[str],
        luck: Sequence[Outcome | Observation] | None = None,
    ) -> list[Outcome]:
        """Only the reply, score, ending and state after each command, which is far cheaper.

        Args:
            luck: each command gets the random numbers that it would have got there.
        """

    def observe_all(self, outcomes: Sequence[Outcome]) -> list[Observation]:
        """What a player would see where `try_all` has led."""

    def valid_actions_all(self, observations: Sequence[Observation]) -> list[list[Action]]:
        """The commands that are worth trying in each."""

    def close(self) -> None: ...
