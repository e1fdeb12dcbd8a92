"""All that a player sees after a command."""

import dataclasses
from typing import Any, Literal

from hexjax.games.records import Deeds, Ending, Outcome
from hexjax.games.things import Thing

Awaits = Literal["command", "answer", "key"]


@dataclasses.dataclass(frozen=True)
class Observation:
    """The game after a command. `look`, `inventory` and `things` cost no move."""

    command: str | None
    """None at the opening."""
    text: str
    look: str
    inventory: str
    things: tuple[Thing, ...]
    """None are sought in a TextWorld story whose valid actions are off."""
    score: int
    ending: Ending | None
    world: int
    """Equal for two observations if no object, nor the score, differs."""
    state: Any = dataclasses.field(repr=False)
    """What the game plays on from. Only the game reads it."""
    error: str | None = None
    """Why the command was refused or lost; the game is then as it was before."""
    awaits: Awaits = "command"
    """A game that awaits an answer or a key cannot be looked at. `look`, `inventory` and `things`
    are then as they were last seen."""
    idle_world: int = dataclasses.field(default=0, repr=False)
    """What `world` becomes if the turn is let pass."""
    triples: tuple[tuple[str, str, str], ...] | None = dataclasses.field(default=None, repr=False)
    """All the facts seen so far, from a game that keeps them itself. They need no extractor."""
    repeated: int = dataclasses.field(default=0, repr=False)
    """How much of the `score` the game has paid a second time for the same deed."""
    deeds: Deeds = dataclasses.field(default=(), repr=False)
    max_score: int = dataclasses.field(default=0, repr=False)
    """The most that this episode's game gives, or 0 if that is not known."""

    @property
    def points(self) -> int:
        """The score with each deed counted once. Rewards and results are in these."""
        return self.score - self.repeated

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.text, self.score, self.ending, self.world, self.state, self.error)

    @property
    def done(self) -> bool:
        return self.ending is not None
