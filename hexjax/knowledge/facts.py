"""Triples, and what an extractor reads from one observation."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hexjax.games import Observation
from hexjax.games.commands import DIRECTIONS

PLAYER, DARKNESS, EXIT = "you", "darkness", "exit"
CUT, COOKED = ("sliced", "diced", "chopped"), ("raw", "fried", "roasted", "grilled", "burned")
RELATIONS = ("in", "have", "is", *DIRECTIONS.values(), "needs")


class Triple(NamedTuple):
    """In lower case. `(a, "north", b)` says that a is north of b."""

    subject: str
    relation: str
    object: str


@dataclasses.dataclass(frozen=True)
class Facts:
    """One step's reading. None means that the text did not say, so the old belief stands."""

    room: str | None = None
    description: str = ""
    """Tells apart rooms that share a title."""
    here: tuple[str, ...] | None = None
    carried: tuple[str, ...] | None = None
    attributes: tuple[tuple[str, str], ...] = ()
    """(thing, attribute) pairs. Where two conflict, the later one wins."""
    holders: tuple[tuple[str, str, str], ...] = ()
    """(thing, "in" or "on", other thing), for those here."""
    exits: tuple[tuple[str, str], ...] | None = None
    """Each (direction, door or ""), from a game that lists them and whose ways lead both ways."""
    needs: tuple[tuple[str, str], ...] = ()
    """What a recipe asks for, such as ("meal", "leek") and ("leek", "diced")."""
    gone: tuple[str, ...] = ()
    """What is no longer carried, where `carried` is None."""
    triples: tuple[tuple[str, str, str], ...] | None = None
    """The whole graph, from a game that keeps its own. The other fields are then not read."""


Extractor = Callable[[Sequence[Observation]], list[Facts]]
"""Reads a batch of observations, one from each environment."""
