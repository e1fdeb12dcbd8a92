"""Reading the `.json` that `tw-make tw-cooking` writes beside a story file."""

import collections
import json
from pathlib import Path
from typing import Any

import numpy as np

from hexjax.worlds.cooking import tables
from hexjax.worlds.cooking.generator import NO_LIMIT
from hexjax.worlds.cooking.rules import Game, Recipe
from hexjax.worlds.cooking.tables import (
    BBQ,
    CATALOGUE,
    KITCHEN,
    MAX_INGREDIENTS,
    NOWHERE,
    Cut,
    Heat,
)
from hexjax.worlds.house import DIRECTIONS, House
from runjax import UserError
from runjax.files import expanded, read_text

_MAX_BYTES = 2**24
_CUTS = {cut.name.lower(): cut for cut in Cut}
# A later word comes before an earlier one, where a food has both.
_HEATS = {
    "cooked": Heat.READY,
    "fried": Heat.FRIED,
    "roasted": Heat.ROASTED,
    "grilled": Heat.GRILLED,
}


def read_file(path: str | Path) -> tuple[Game, int]:
    """The game at its start, as NumPy arrays, and its maximum score."""
    text = read_text(expanded(path), "game", _MAX_BYTES)
    mend = "give the .json that `tw-make tw-cooking` writes"
    try:
        record = json.loads(text)
        if not record["metadata"]["uuid"].startswith("tw-cooking"):
            raise UserError(f"{path} is a game of TextWorld, but not a cooking game; {mend}")
        return game_of(record), int(record["metadata"]["max_score"])
    except UserError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is not a cooking game ({error!r:.80}); {mend}") from None


def game_of(record: dict[str, Any]) -> Game:
    ids = {key: CATALOGUE.id[info["name"]] for key, info in record["infos"] if info["name"]}
    ids |= {"P": 0, "I": 0}  # the player and the inventory
    facts = collections.defaultdict(list)
    for fact in record["world"]:
        facts[fact["name"]].append([argument["name"] for argument in fact["arguments"]])

    def about(name: str) -> list[list[int]]:
        """The facts of one name that are about entities, and not about the recipe or a slot."""
        return [[ids[key] for key in keys] for keys in facts[name] if keys[0] in ids]

    place = np.full(len(CATALOGUE.entities), NOWHERE, np.int32)
    rooms = np.intersect1d(CATALOGUE.rooms, list(ids.values()))
    place[rooms] = rooms
    for thing, holder in about("at") + about("in") + about("on"):
        place[thing] = holder
    is_closed = np.isin(np.arange(len(place)), about("closed"))
    is_closed[BBQ] = True
    exits, doors = np.full((2, len(CATALOGUE.rooms), 4), NOWHERE, np.int32)
    for way, direction in enumerate(DIRECTIONS):
        for there, here in about(f"{direction}_of"):
            exits[here - KITCHEN, way], exits[there - KITCHEN, way ^ 1] = there, here
    for here, door, there in about("link"):
        doors[here - KITCHEN, exits[here - KITCHEN] == there] = door

    # TextWorld lists commands by its slots, and a game may start with more things than slots.
    used, free = len(facts["used"]), sum(len(keys) == 1 for keys in facts["free"])
    limits = (used + free, np.sum(place == 0) - used) if used + free else (NO_LIMIT, 0)
    layout: Any = place, is_closed, exits, doors, *np.array(limits, np.int32)  # kept on the host

    cuts: Any = tables.CUTS.copy()
    heats: Any = tables.HEATS.copy()
    for values, words in ((cuts, _CUTS), (heats, _HEATS)):
        for word, value in words.items():
            values[[thing for (thing,) in about(word)]] = value

    wanted = [
        (CATALOGUE.id[food], _CUTS[cut], Heat.FRESH if heat == "raw" else _HEATS[heat])
        for food, heat, cut in record["metadata"]["ingredients"]
    ]
    if not 0 < len(wanted) <= MAX_INGREDIENTS or place[0] not in rooms:
        raise ValueError("it has no recipe or no player")
    wanted += [(NOWHERE, Cut.UNCUT, Heat.FRESH)] * (MAX_INGREDIENTS - len(wanted))
    recipe: Any = *np.array(wanted, np.int32).T, np.array(True)
    return Game(House(CATALOGUE, *layout), cuts, heats, Recipe(*recipe))
