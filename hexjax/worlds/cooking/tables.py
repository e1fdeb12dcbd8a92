"""The foods, rooms, doors and furniture of the benchmark.

These are facts of TextWorld 1.8.0's `tw-cooking` (Microsoft, MIT licence).
"""

import enum
from typing import NamedTuple

import numpy as np

from hexjax.worlds.house import Catalogue

SPLITS = ("train", "valid", "test")
MAX_INGREDIENTS = 5


class Cut(enum.IntEnum):
    UNCUT = 0
    SLICED = 1
    DICED = 2
    CHOPPED = 3
    UNCUTTABLE = 4


class Heat(enum.IntEnum):
    """How far a thing is cooked. From `FRESH` to `EDIBLE` it can be eaten."""

    FRESH = 0  # good as it is, or cooked
    FRIED = 1
    ROASTED = 2
    GRILLED = 3
    READY = 4  # good as it is, and burns if cooked
    EDIBLE = 5  # cannot be cooked
    INEDIBLE = 6  # nor eaten
    RAW = 7  # must be cooked first
    BURNED = 8


CUT_WORDS = ("", "sliced", "diced", "chopped", "")
HEAT_WORDS = ("", "fried", "roasted", "grilled", "", "", "", "raw", "burned")


class Food(NamedTuple):
    heat: Heat
    cut: Cut
    places: tuple[str, str]


_SEASONING = Food(Heat.EDIBLE, Cut.UNCUTTABLE, ("shelf", "showcase"))
_OIL = Food(Heat.INEDIBLE, Cut.UNCUTTABLE, ("shelf", "showcase"))
_DRINK = Food(Heat.INEDIBLE, Cut.UNCUTTABLE, ("fridge", "showcase"))
_POULTRY = Food(Heat.RAW, Cut.UNCUTTABLE, ("fridge", "showcase"))
_MEAT = Food(Heat.RAW, Cut.UNCUT, ("fridge", "showcase"))
_CHEESE = Food(Heat.FRESH, Cut.UNCUT, ("fridge", "showcase"))
_HERB = Food(Heat.EDIBLE, Cut.UNCUT, ("fridge", "garden"))
_VEGETABLE = Food(Heat.FRESH, Cut.UNCUT, ("fridge", "garden"))
_FRUIT = Food(Heat.FRESH, Cut.UNCUT, ("counter", "garden"))
_POTATO = Food(Heat.RAW, Cut.UNCUT, ("counter", "garden"))

# The split of each preparation: 0 train, 1 valid, 2 test, * all three, and . none. The groups are
# uncooked, fried, roasted and grilled, and within each come uncut, sliced, diced and chopped.
# A food that training never meets has one digit, for every preparation that it can take.
FOODS = {
    "banana": (_FRUIT, "2012 2000 1001 1000"),
    "black pepper": (_SEASONING, "*... .... .... ...."),
    "block of cheese": (_CHEESE, "0010 0202 2110 1000"),
    "carrot": (_VEGETABLE, "0020 1020 0011 0021"),
    "chicken breast": (_POULTRY, "1"),
    "chicken leg": (_POULTRY, ".... 1... 2... 0..."),
    "chicken wing": (_POULTRY, ".... 2... 1... 0..."),
    "cilantro": (_HERB, "0102 .... .... ...."),
    "egg": (_POULTRY, "2"),
    "flour": (_SEASONING, "*... .... .... ...."),
    "green apple": (_FRUIT, "1"),
    "green bell pepper": (_VEGETABLE, "1"),
    "green hot pepper": (_FRUIT, "2"),
    "lettuce": (_VEGETABLE, "1"),
    "milk": (_DRINK, "2"),
    "olive oil": (_OIL, "*... .... .... ...."),
    "orange bell pepper": (_VEGETABLE, "0010 1102 2001 0020"),
    "parsley": (_HERB, "1002 .... .... ...."),
    "peanut oil": (_OIL, "1"),
    "pork chop": (_MEAT, ".... 0010 1001 0202"),
    "purple potato": (_POTATO, ".... 1000 0002 1201"),
    "red apple": (_FRUIT, "0001 2001 2010 1002"),
    "red bell pepper": (_VEGETABLE, "1"),
    "red hot pepper": (_FRUIT, "2010 0020 0011 2010"),
    "red onion": (_VEGETABLE, "0002 1001 0201 2001"),
    "red potato": (_POTATO, ".... 0000 2001 2110"),
    "red tuna": (_MEAT, "1"),
    "salt": (_SEASONING, "*... .... .... ...."),
    "sugar": (_SEASONING, "2"),
    "tomato": (_FRUIT, "2"),
    "vegetable oil": (_OIL, "1"),
    "water": (_DRINK, "*... .... .... ...."),
    "white onion": (_VEGETABLE, "2010 1201 0000 0120"),
    "white tuna": (_MEAT, "2"),
    "yellow apple": (_FRUIT, "2"),
    "yellow bell pepper": (_VEGETABLE, "2101 0010 0100 0022"),
    "yellow onion": (_VEGETABLE, "2"),
    "yellow potato": (_POTATO, ".... 2000 0210 1010"),
}
DRINKS = ("milk", "water")

# A game of 1, 6, 9 or 12 rooms has the first so many. Each lists earlier ones that it may adjoin.
STAGES = (0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3)
ROOMS = {
    "kitchen": (),
    "pantry": ("kitchen",),
    "livingroom": ("kitchen",),
    "corridor": ("kitchen", "livingroom"),
    "bedroom": ("livingroom", "corridor"),
    "bathroom": ("corridor",),
    "backyard": ("kitchen", "corridor"),
    "shed": ("backyard",),
    "garden": ("backyard",),
    "driveway": ("livingroom", "corridor"),
    "street": ("driveway",),
    "supermarket": ("street",),
}

# Two rooms that are linked always have one of these doors between them. No name is used twice.
_BACK_DOORS = ("sliding patio door", "patio door", "screen door")
_FRONT_DOORS = ("front door", "fiberglass door")
DOORS = {
    ("kitchen", "pantry"): ("frosted-glass door", "plain door"),
    ("kitchen", "backyard"): _BACK_DOORS,
    ("corridor", "backyard"): _BACK_DOORS,
    ("backyard", "shed"): ("barn door", "wooden door"),
    ("livingroom", "driveway"): _FRONT_DOORS,
    ("corridor", "driveway"): _FRONT_DOORS,
    ("street", "supermarket"): ("sliding door", "commercial glass door"),
}

SUPPORTERS = {
    "counter": "kitchen",
    "table": "kitchen",
    "stove": "kitchen",
    "shelf": "pantry",
    "showcase": "supermarket",
    "sofa": "livingroom",
    "bed": "bedroom",
    "toilet": "bathroom",
    "patio table": "backyard",
    "patio chair": "backyard",
    "workbench": "shed",
}
CONTAINERS = {"fridge": "kitchen", "oven": "kitchen", "toolbox": "shed"}
FURNITURE = SUPPORTERS | CONTAINERS | {"BBQ": "backyard"}
STAPLES = ("counter", "table", "stove", "shelf", "showcase", "fridge", "oven", "BBQ")
"""The furniture that a room always has."""
APPLIANCES = ("stove", "oven", "BBQ")  # they fry, roast and grill

CATALOGUE = Catalogue(
    portables=(*FOODS, "meal", "knife", "cookbook"),
    supporters=tuple(SUPPORTERS),
    containers=tuple(CONTAINERS),
    sealed=("BBQ",),
    doors=tuple(dict.fromkeys(name for names in DOORS.values() for name in names)),
    rooms=tuple(ROOMS),
    qualities=[word for word in CUT_WORDS + HEAT_WORDS if word],
    furniture_per_room=5,
)
MEAL, KNIFE, COOKBOOK, BBQ, KITCHEN, NOWHERE = (
    CATALOGUE.id[name] for name in ("meal", "knife", "cookbook", "BBQ", "kitchen", "nowhere")
)

# [X] how each thing is by nature
CUTS = np.full(len(CATALOGUE.entities), Cut.UNCUTTABLE, np.int32)
HEATS = np.full(len(CATALOGUE.entities), Heat.INEDIBLE, np.int32)
CUTS[1:MEAL] = [food.cut for food, _ in FOODS.values()]
HEATS[1 : MEAL + 1] = [*(food.heat for food, _ in FOODS.values()), Heat.FRESH]
