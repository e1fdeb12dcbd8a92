"""Drawing a game from a key, with the distribution of `tw-make tw-cooking`.

Shapes: F foods, R rooms, D pairs of rooms that have a door if linked, and I = 5 ingredients.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from hexjax.worlds.arrays import ABSENT, at, pick, pick_several, put_at, true_indices
from hexjax.worlds.cooking import tables
from hexjax.worlds.cooking.rules import Game, Recipe
from hexjax.worlds.cooking.tables import CATALOGUE, KITCHEN, MAX_INGREDIENTS, NOWHERE, Cut, Heat
from hexjax.worlds.house import YOU, House
from hexjax.worlds.maps import draw_map

NO_LIMIT = len(CATALOGUE.portables)


class Settings(NamedTuple):
    """TextWorld's. They may be traced, and so differ from game to game in one program."""

    recipe: int | Array = 1
    """How many ingredients, from 1 to 5."""
    take: int | Array = 0
    """How many of them must be found. The player starts with the rest."""
    go: int | Array = 1
    """How many rooms: 1, 6, 9 or 12."""
    open: bool | Array = False
    """Whether doors and containers start closed."""
    cook: bool | Array = False
    cut: bool | Array = False
    drop: bool | Array = False
    """Whether the player can carry only as many things as there are ingredients."""


LEVELS = {  # the first four are GATA's (Adhikari et al., 2020)
    1: Settings(1, 1, 1, open=True, cut=True),
    2: Settings(1, 1, 1, open=True, cut=True, cook=True),
    3: Settings(1, 1, 9, open=True),
    4: Settings(3, 3, 6, open=True, cut=True, cook=True),
    5: Settings(5, 5, 12, open=True, cut=True, cook=True, drop=True),
}
PRACTICE = (
    *(LEVELS[3]._replace(recipe=n, take=n, go=go) for n, go in ((1, 12), (3, 9))),
    *(
        LEVELS[5]._replace(recipe=n, take=n, go=go)
        for n, go in ((2, 1), (5, 1), (2, 6), (4, 6), (5, 6), (4, 9), (2, 12))
    ),
)
"""Levels 3 and 5 at other sizes. With full hands, only a small game is ever won by chance."""

_FOODS = CATALOGUE.ids(list(tables.FOODS))
_FOOD_PLACES = np.stack([CATALOGUE.ids(food.places) for food, _ in tables.FOODS.values()])  # [F, 2]
_MAY_ADJOIN = np.array([np.isin(list(tables.ROOMS), near) for near in tables.ROOMS.values()])
_DOOR_ROOMS = np.stack([CATALOGUE.ids(pair) for pair in tables.DOORS])  # [D, 2]
_DOOR_NAMES = np.stack([np.isin(CATALOGUE.doors, CATALOGUE.ids(n)) for n in tables.DOORS.values()])
_ENDS = np.array([(name.split()[0], name.split()[-1]) for name in tables.FOODS]).T  # [2, F]
# [F, 2, F] for a name of several words, the others with its first word, and those with its last
_LOOKALIKES = (_ENDS.T[..., None] == _ENDS) & (_ENDS[0] != _ENDS[1])[:, None, None]
_LOOKALIKES &= ~np.eye(len(_FOODS), dtype=bool)[:, None]


def draw_game(key: Array, settings: Settings, split: str = "train") -> Game:
    """A new game of a `split`: "train", "valid", "test", or "all" for any food and preparation."""
    settings = Settings(*map(jnp.asarray, settings))
    bits = jax.random.bits(key, (4 + 7 + 2 * MAX_INGREDIENTS, 2 * MAX_INGREDIENTS * 4), jnp.uint32)
    noise = (bits >> 1).astype(jnp.int32)  # each use takes a row of its own

    exits = draw_map(bits[0, 0], _MAY_ADJOIN | _MAY_ADJOIN.T, np.array(tables.STAGES), settings.go)
    exits = jnp.where(exits == ABSENT, NOWHERE, KITCHEN + exits)
    place = _furnish(settings, noise[1], noise[2])
    place, recipe = _stock(place, settings, split, noise[4:])
    doors = _hang_doors(exits, noise[3])

    entities = np.arange(len(place))
    is_door = (doors.ravel() == entities[:, None]).any(axis=1) & (entities != NOWHERE)
    is_container = np.isin(entities, CATALOGUE.containers) & (place != NOWHERE)
    is_closed = settings.open & (is_door | is_container) | (entities == tables.BBQ)
    house = House(CATALOGUE, place, is_closed, exits, doors, _capacity(settings), jnp.int32(0))
    game = Game(house, jnp.asarray(tables.CUTS), jnp.asarray(tables.HEATS), recipe)
    return _prepare(game, settings)


def _capacity(settings: Settings) -> Array:
    """One ingredient that is to be cut leaves a hand for the knife."""
    return jnp.where(settings.drop, jnp.maximum(settings.recipe, 1 + settings.cut), NO_LIMIT)


def _furnish(settings: Settings, noise: Array, more_noise: Array) -> Array:
    """[X] the places of the rooms, the furniture, the cookbook, the knife and the player."""
    rooms = jnp.where(np.arange(len(CATALOGUE.rooms)) < settings.go, CATALOGUE.rooms, NOWHERE)
    homes = at(rooms, CATALOGUE.ids(list(tables.FURNITURE.values())) - KITCHEN)
    is_staple = (homes != NOWHERE) & np.isin(list(tables.FURNITURE), tables.STAPLES)
    # The extra pieces are drawn from all the rest, and those whose room is missing are lost.
    count = settings.go + noise[0] % (18 - settings.go)
    is_extra = pick_several(~is_staple, count, more_noise[: len(homes)])
    has_knife = settings.cut | (noise[1] % 2 == 0)
    knife, cookbook = at(CATALOGUE.ids(["counter", "table"]), noise[2:4] % 2)
    parts: list[ArrayLike] = [
        KITCHEN + noise[4] % settings.go,
        np.full(len(_FOODS) + 1, NOWHERE),
        jnp.where(has_knife, knife, NOWHERE),
        cookbook,
        jnp.where(is_staple | is_extra, homes, NOWHERE),
        np.full(len(CATALOGUE.doors), NOWHERE),
        rooms,
        NOWHERE,
    ]
    return jnp.hstack(parts, dtype=jnp.int32)


def _hang_doors(exits: Array, noise: Array) -> Array:
    """[R, 4]. Where two pairs of rooms share a list of names, the later takes the second pick."""
    here, there = CATALOGUE.rooms[:, None, None], exits[..., None]
    one, other = _DOOR_ROOMS.T
    joins = (here == one) & (there == other) | (here == other) & (there == one)  # [R, 4, D]
    is_second = (np.tril(_DOOR_NAMES @ _DOOR_NAMES.T, -1) & joins.any(axis=(0, 1))).any(axis=1)
    noise = noise[: len(CATALOGUE.doors)]
    is_taken = is_second[:, None] & (pick(_DOOR_NAMES, noise)[:, None] == np.arange(len(noise)))
    names = CATALOGUE.doors[0] + pick(_DOOR_NAMES & ~is_taken, noise)
    return jnp.min(jnp.where(joins, names, NOWHERE), axis=-1)


def highest_score(settings: Settings) -> int:
    """The maximum score, which is the same for every game with these settings."""
    recipe, take, _, _, cook, cut, _ = map(int, settings)
    return take + recipe * (cook + cut) + 2


def most_foods(settings: Settings) -> int:
    """How many foods a game of any one split can have."""
    return max(int(_menu(settings, split)[1].sum()) for split in tables.SPLITS)


def _menu(settings: Settings, split: str) -> tuple[Array, Array]:
    """[F, 16] what the recipe may ask of each food, and [F] which foods the game may have."""
    heat, cut = np.divmod(np.arange(16), 4)
    has_grill, known = settings.go >= 9, preparations(split)
    # `a >= b` reads "b only if a", for traced and plain settings alike.
    ways = known & ((cut != Cut.UNCUT) >= settings.cut) & ((heat != Heat.FRESH) >= settings.cook)
    ways &= has_grill >= (heat == Heat.GRILLED)
    # With a grill and no cooking, TextWorld keeps as distractors the foods that no recipe can use.
    return ways, ways.any(axis=1) | known.any(axis=1) & (has_grill > settings.cook)


def _stock(place: Array, settings: Settings, split: str, noise: Array) -> tuple[Array, Recipe]:
    """Chooses the recipe, and places its ingredients and the distractors."""
    ways, is_stocked = _menu(settings, split)
    rows = noise[:, : len(_FOODS)]
    first, second = jnp.where(at(place, _FOOD_PLACES) == NOWHERE, NOWHERE, _FOOD_PLACES).T
    is_first = (second == NOWHERE) | (first != NOWHERE) & (rows[0] % 2 == 0)
    homes = jnp.where(is_first, first, second)

    is_needed = pick_several(ways.any(axis=1) & (homes != NOWHERE), settings.recipe, rows[1])
    is_given = pick_several(is_needed, settings.recipe - settings.take, rows[2])
    places = jnp.where(is_given, YOU, jnp.where(is_needed, homes, NOWHERE))
    foods, _ = true_indices(is_needed, MAX_INGREDIENTS)
    is_real, foods = foods < len(_FOODS), foods % len(_FOODS)

    def add_lookalike(places: Array, choice: tuple[Array, Array, Array]) -> tuple[Array, None]:
        """One that lies beside the ingredient already counts, and one elsewhere cannot be used."""
        candidates, beside, noise = choice
        candidates &= (places == NOWHERE) | (places == beside)
        is_chosen = candidates & (np.arange(len(places)) == pick(candidates, noise))
        return jnp.where(is_chosen, beside, places), None

    beside = at(places, foods)
    has_space = (beside != YOU) | (settings.recipe - settings.take < _capacity(settings))
    alike = at(_LOOKALIKES, foods) & is_stocked & (is_real & has_space)[:, None, None]
    choices = alike.reshape(-1, len(_FOODS)), jnp.repeat(beside, 2), rows[7:]
    places, _ = lax.scan(add_lookalike, places, choices)

    normal = np.sqrt(2) * lax.erf_inv((noise[3, 0] >> 8) / 2**22 - 1 + 2**-23)
    count = jnp.abs((3 * normal + settings.recipe).astype(jnp.int32))
    is_extra = pick_several(is_stocked & (places == NOWHERE) & (homes != NOWHERE), count, rows[4])
    places = jnp.where(is_extra, homes, places)

    way_noise = noise[5:7].reshape(MAX_INGREDIENTS, 16)
    heats, cuts = jnp.divmod(pick(at(ways, foods), way_noise) * is_real, 4)
    recipe = Recipe(jnp.where(is_real, _FOODS[0] + foods, NOWHERE), cuts, heats, jnp.array(True))
    return lax.dynamic_update_slice(place, places, (_FOODS[0],)), recipe


def _prepare(game: Game, settings: Settings) -> Game:
    """Without the skill to cut or to cook, the ingredients start as the recipe wants them."""
    foods, cuts, heats = game.recipe.foods, game.recipe.cuts, game.recipe.heats
    heats = jnp.where(heats == Heat.FRESH, Heat.READY, heats)
    return game.replace(
        cuts=put_at(game.cuts, foods, cuts, (cuts != Cut.UNCUT) & jnp.logical_not(settings.cut)),
        heats=put_at(game.heats, foods, heats, (foods != NOWHERE) & jnp.logical_not(settings.cook)),
    )


@functools.cache
def preparations(split: str) -> np.ndarray:
    """[F, 16] what a recipe of the split may ask of each food, by `4 * heat + cut`."""
    rows = []
    for food, marks in tables.FOODS.values():
        heats = [food.heat != Heat.RAW, *[food.heat in (Heat.FRESH, Heat.RAW)] * 3]
        is_possible = np.outer(heats, [True, *[food.cut == Cut.UNCUT] * 3]).ravel()
        wanted = "012*" if split == "all" else f"{tables.SPLITS.index(split)}*"
        rows.append(is_possible & np.array([mark in wanted for mark in marks.replace(" ", "")]))
    return np.array(rows)
