"""The same game, had one fact been otherwise. It tells what an agent's choices really rest on."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.knowledge import Triple
from hexjax.knowledge.facts import EXIT, PLAYER
from hexjax.worlds.cooking.rules import Game, State
from hexjax.worlds.cooking.tables import (
    CATALOGUE,
    CUT_WORDS,
    CUTS,
    HEAT_WORDS,
    HEATS,
    KITCHEN,
    NOWHERE,
    Heat,
)
from hexjax.worlds.house import DIRECTIONS

_IDS = {name.lower(): index for name, index in CATALOGUE.id.items()}
_FIELDS = ("place", "is_closed", "cuts", "heats", "exits", "doors", "foods", "to_cut", "to_heat")
_WIDTH = len(CATALOGUE.entities)


class Setting(NamedTuple):
    """One entry of one of a game's arrays."""

    field: str
    at: int
    value: int
    is_undone: bool = False
    """The player made it so. It is changed where the agent looks, and not before the commands."""


Intervention = frozenset[Setting]


def interventions(start: Game, triple: Triple) -> list[Intervention]:
    """Each way for a `triple` not to hold in the game that begins so. The first takes it away."""
    subject, relation, object_ = triple
    thing, place = _IDS[object_ if subject == PLAYER else subject], np.asarray(start.house.place)
    foods = np.asarray(start.recipe.foods).tolist()
    if relation in DIRECTIONS:
        room, way = _IDS[object_] - KITCHEN, DIRECTIONS.index(relation)
        ends = 4 * room + way, 4 * (int(start.house.exits[room, way]) - KITCHEN) + (way ^ 1)
        walls = (Setting(field, at, NOWHERE) for field in ("exits", "doors") for at in ends)
        return [frozenset(walls)] * (subject == EXIT)
    if relation == "needs" and subject == "meal":
        return _each("foods", foods.index(_IDS[object_]), [NOWHERE])
    if relation == "needs":
        field, words = ("to_cut", CUT_WORDS) if object_ in CUT_WORDS else ("to_heat", HEAT_WORDS)
        others = (way for way in range(4) if words[way] != object_)
        return _each(field, foods.index(thing), others)
    if object_ in ("open", "closed"):
        is_closed = object_ == "closed"
        is_made = is_closed != start.house.is_closed[thing]
        return _each("is_closed", thing, [not is_closed], is_made)
    if relation == "is" and object_ in CUT_WORDS:
        return _each("cuts", thing, [CUTS[thing]], True)
    if relation == "is":
        return _each("heats", thing, [Heat.READY if object_ == "raw" else HEATS[thing]], True)
    if subject == PLAYER and relation == "in":
        return []
    if subject == "meal" or object_ == "meal":
        return _each("place", thing, [NOWHERE], True)
    spilt = (Setting("place", at, place[thing]) for at in np.flatnonzero(place == thing).tolist())
    gone = frozenset([Setting("place", thing, NOWHERE), *spilt])
    # It may also lie on anything else in its room, if it is never picked up.
    is_beside = np.isin(np.arange(_WIDTH), CATALOGUE.supporters) & (place == place[place[thing]])
    elsewhere = set(np.flatnonzero(is_beside).tolist()) - {place[thing]}
    return [gone, *_each("place", thing, sorted(elsewhere) * (relation == "on"))]


def _each(
    field: str, at: int, values: Iterable[int], is_undone: bool = False
) -> list[Intervention]:
    return [frozenset([Setting(field, at, int(value), bool(is_undone))]) for value in values]


def as_array(intervention: Intervention) -> np.ndarray:
    """[2, fields, X] the values to set before the commands and after each; -1 for none."""
    values = np.full((2, len(_FIELDS), _WIDTH), -1, np.int32)
    for field, at, value, is_undone in intervention:
        values[int(is_undone), _FIELDS.index(field), at] = value
    return values


def intervene(game: Game, values: Array) -> Game:
    """With the `values` [fields, X] that are not -1."""
    house, recipe = game.house, game.recipe
    arrays = house.place, house.is_closed, game.cuts, game.heats, house.exits, house.doors
    arrays += recipe.foods, recipe.cuts, recipe.heats  # type: ignore[assignment]
    news = (row[: old.size].reshape(old.shape) for row, old in zip(values, arrays, strict=True))
    place, is_closed, cuts, heats, exits, doors, foods, to_cut, to_heat = (
        jnp.where(new < 0, old, new).astype(old.dtype)
        for new, old in zip(news, arrays, strict=True)
    )
    return Game(
        house.replace(place=place, is_closed=is_closed, exits=exits, doors=doors),
        cuts,
        heats,
        recipe.replace(foods=foods, cuts=to_cut, heats=to_heat),
    )


def going_on(state: State) -> State:
    """A change may make an earlier command fatal. The later choices are still to be asked."""
    return state.replace(is_lost=jnp.array(False), is_won=jnp.array(False))
