"""What the observations of a cooking game are padded to."""

from typing import NamedTuple

from hexjax.worlds.cooking.generator import Settings, most_foods
from hexjax.worlds.cooking.tables import FOODS, MAX_INGREDIENTS

# By the number of rooms, the nodes, edges and tokens that the house itself can take.
_HOUSES = {1: (18, 12, 56), 6: (27, 28, 68), 9: (36, 42, 68), 12: (46, 52, 68)}


class Sizes(NamedTuple):
    """A network's cost grows with each."""

    nodes: int
    edges: int
    tokens: int
    actions: int


def sizes_for(settings: Settings, foods: int | None = None) -> Sizes:
    """Room for all but the rarest states of games with these settings, and with so many `foods`."""
    recipe, take, go = map(int, settings[:3])
    foods = foods or min(most_foods(settings), 2 * recipe + 11)
    nodes, edges, tokens = _HOUSES[go]
    things = foods + 2
    carried = min(things, max(2, recipe, 3 * (recipe - take))) if settings.drop else things
    return Sizes(
        nodes=nodes + foods,
        edges=edges + 3 * foods + 3 * recipe,
        tokens=tokens + 5 * foods + 12 * recipe,
        actions=18 + 2 * things + 10 * carried,
    )


LARGEST = sizes_for(Settings(MAX_INGREDIENTS, go=12), foods=len(FOODS) + 1)  # with the meal
