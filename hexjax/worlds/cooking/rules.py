"""What cooking adds to a house: cutting, cooking, eating, the recipe and the score.

Shapes: X entities, as in `CATALOGUE`, and I = 5 places for ingredients.
"""

import enum
import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hexjax.games.commands import SLOT
from hexjax.worlds import house as houses
from hexjax.worlds.arrays import at, put_at
from hexjax.worlds.commands import Admissible, Command, Offer
from hexjax.worlds.cooking.tables import (
    APPLIANCES,
    CATALOGUE,
    COOKBOOK,
    DRINKS,
    HEATS,
    KITCHEN,
    KNIFE,
    MEAL,
    NOWHERE,
    Cut,
    Heat,
)
from hexjax.worlds.house import EXAMINE, LOOK, YOU, House
from hexjax.worlds.sight import Seen

TEMPLATES = (
    *houses.TEMPLATES,
    "slice OBJ with OBJ",
    "dice OBJ with OBJ",
    "chop OBJ with OBJ",
    "cook OBJ with OBJ",
    "eat OBJ",
    "drink OBJ",
    "prepare meal",
)
SLICE, DICE, CHOP, COOK, EAT, DRINK, PREPARE = range(len(houses.TEMPLATES), len(TEMPLATES))
_SLOTS = np.array([template.count(SLOT) for template in TEMPLATES])
_APPLIANCES, _DRINKS = CATALOGUE.ids(APPLIANCES), CATALOGUE.ids(DRINKS)
_ENTITIES = np.arange(len(CATALOGUE.entities))


class Recipe(struct.PyTreeNode):
    foods: Array  # [I] in the cookbook's order, and then `NOWHERE`
    cuts: Array  # [I] the `Cut` that each needs; `UNCUT` for none
    heats: Array  # [I] the `Heat`; `FRESH` for none
    tells_cuts: Array  # [] if not, the cookbook leaves the cuts out, and they are needed even so


class Game(struct.PyTreeNode):
    """All that is true, at the start or later. Change a drawn game with `replace`."""

    house: House
    cuts: Array  # [X] each thing's `Cut`
    heats: Array  # [X] and its `Heat`
    recipe: Recipe


class Result(enum.IntEnum):
    NONE = 0
    UNSPELT = 1  # the action was padding, or out of range
    REFUSED = 2  # not admissible
    FAILED = 3  # admissible, but the hands were full or the ingredients not ready
    DONE = 4


class Last(struct.PyTreeNode):
    """The last command."""

    number: Array  # [] from 1, and 0 at the opening
    command: Command
    result: Array  # [] a `Result`
    reward: Array  # []


class State(struct.PyTreeNode):
    game: Game
    seen: Seen
    has_read: Array  # [] the cookbook
    has_held: Array  # [I] each ingredient
    score: Array  # []
    max_score: Array  # []
    is_won: Array  # []
    is_lost: Array  # []
    last: Last

    @property
    def is_over(self) -> Array:
        return self.is_won | self.is_lost


def max_score(game: Game) -> Array:
    """A point for each ingredient to fetch, cut and cook, and two to make and eat the meal."""
    return _to_do(game).sum() + 2


def start(game: Game) -> State:
    no, zero = jnp.array(False), jnp.array(0, jnp.int32)
    return State(
        game=game,
        seen=Seen.first(game.house),
        has_read=no,
        has_held=~_to_do(game)[0],
        score=zero,
        max_score=max_score(game),
        is_won=no,
        is_lost=no,
        last=Last(zero, Command(zero, zero, zero), zero + Result.NONE, zero),
    )


def admissible(game: Game) -> Admissible:
    """The commands that TextWorld lists."""
    house, heats = game.house, game.heats
    is_carried, is_here = house.place == YOU, at(house.place, _APPLIANCES) == house.room
    can_cut = is_carried & (game.cuts == Cut.UNCUT)
    can_cook = is_carried & ((heats <= Heat.READY) | (heats == Heat.RAW))
    # TextWorld still lists one that was wanted uncooked after it has burned and lost the game.
    foods, is_plain = game.recipe.foods, game.recipe.heats == Heat.FRESH
    can_cook |= is_carried & put_at(_ENTITIES < 0, foods, True, is_plain) & (HEATS == Heat.FRESH)
    can_prepare = (at(house.place, foods[0]) == YOU) & (house.room == KITCHEN)
    offers = [
        *houses.offers(house),
        Offer(np.array([SLICE, DICE, CHOP]), can_cut, KNIFE, where=is_carried[KNIFE]),
        Offer(COOK, can_cook, _APPLIANCES, where=is_here),
        Offer(EAT, is_carried & (heats <= Heat.EDIBLE), where=house.load > 0),
        Offer(DRINK, is_carried & np.isin(_ENTITIES, _DRINKS), where=house.load > 0),
        Offer(PREPARE, _ENTITIES == 0, where=can_prepare),
    ]
    return Admissible.of(offers, house.place[: len(CATALOGUE.words)])


def step(state: State, action: Array) -> State:
    """Plays an `action` [3]. One that is not admissible, or is after the end, changes nothing."""
    before, recipe = state.game, state.game.recipe
    command, is_spelt = _command_of(action)
    is_admissible = is_spelt & ~state.is_over & admissible(before).allows(command)
    played = command._replace(verb=jnp.where(is_admissible, command.verb, LOOK))
    game, fails = _play(before, played)

    verb, first, _ = played
    is_used = (recipe.foods == first) & (verb >= SLICE)
    cuts, heats = at(game.cuts, recipe.foods), at(game.heats, recipe.foods)
    is_right = jnp.where(verb == COOK, heats == recipe.heats, cuts == recipe.cuts) & (verb <= COOK)
    is_held = at(game.house.place, recipe.foods) == YOU
    is_won = (verb == EAT) & (first == MEAL)
    deeds = is_held & ~state.has_held | is_used & is_right
    reward = deeds.sum() + ((verb == PREPARE) & ~fails) + is_won
    result = jnp.where(is_admissible, Result.DONE - fails, Result.UNSPELT + is_spelt)
    after = state.replace(
        game=game,
        seen=state.seen.update(before.house, game.house),
        has_read=state.has_read | (verb == EXAMINE) & (first == COOKBOOK),
        has_held=state.has_held | is_held,
        score=state.score + reward,
        is_won=state.is_won | is_won,
        is_lost=state.is_lost | jnp.any(is_used & ~is_right) | (game.heats[MEAL] == Heat.BURNED),
    )
    last = Last(state.last.number + 1, command, result.astype(jnp.int32), reward)
    kept = jax.tree.map(functools.partial(jnp.where, state.is_over), state.last, last)
    return after.replace(last=kept)


def _command_of(action: Array) -> tuple[Command, Array]:
    """With 0 in the slots that its template lacks, and whether it is a command at all."""
    sizes = np.array([len(TEMPLATES), len(CATALOGUE.words), len(CATALOGUE.words)])
    is_spelt = jnp.all((action >= 0) & (action < sizes))
    verb, first, second = jnp.where(is_spelt, action, 0).astype(jnp.int32)
    slots = at(_SLOTS, verb)
    return Command(verb, first * (slots > 0), second * (slots > 1)), is_spelt


def _play(game: Game, command: Command) -> tuple[Game, Array]:
    """The game after an admissible command, and whether that failed."""
    verb, first, second = command
    house, hands_are_full = houses.play(game.house, command)
    cuts = put_at(game.cuts, first, Cut.SLICED + verb - SLICE, (verb >= SLICE) & (verb <= CHOP))

    is_uncooked = (at(game.heats, first) == Heat.FRESH) | (at(game.heats, first) == Heat.RAW)
    cooked = jnp.where(is_uncooked, Heat.FRIED + jnp.argmax(second == _APPLIANCES), Heat.BURNED)
    heats = put_at(game.heats, first, cooked, verb == COOK)

    is_made = (verb == PREPARE) & ~_to_do(game).any()
    house = house.put(first, NOWHERE, (verb == EAT) | (verb == DRINK))
    house = house.put(game.recipe.foods, NOWHERE, is_made).put(MEAL, YOU, is_made)
    fails = hands_are_full | (verb == PREPARE) & ~is_made
    return game.replace(house=house, cuts=cuts, heats=heats), fails


def _to_do(game: Game) -> Array:
    """[3, I] whether each ingredient is still to be fetched, cut and cooked."""
    foods, cuts, heats = game.recipe.foods, game.recipe.cuts, game.recipe.heats
    to_fetch = at(game.house.place, foods) != YOU
    to_cut = (cuts != Cut.UNCUT) & (at(game.cuts, foods) != cuts)
    to_cook = (heats != Heat.FRESH) & (at(game.heats, foods) != heats)
    return jnp.stack([to_fetch, to_cut, to_cook]) & (foods != NOWHERE)
