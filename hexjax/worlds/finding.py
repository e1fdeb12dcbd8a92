"""Worlds by name. Asking about any other name loads no JAX."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hexjax.worlds.cooking.env import Cooking

WORLDS = ("cooking", *(f"cooking-{level}" for level in range(1, 6)))
_NAME = re.compile(r"cooking((?:-\d+)*)(?:-(train|valid|test|all))?")
_BY_SETTINGS = re.compile(
    r"cooking-recipe(\d+)-take(\d+)-go(\d+)(-open)?(-cook)?(-cut)?(-drop)?"
    r"(?:-(train|valid|test|all))?"
)


def find_world(name_or_path: str | Path, split: str = "train") -> "Cooking | None":
    """The world of a name such as "cooking-4" or of a `.json` by tw-make, or else None.

    A name may end in a split of its own, as "cooking-4-test" does, which comes before `split`.
    """
    name = str(name_or_path)
    by_level, by_settings = _NAME.fullmatch(name), _BY_SETTINGS.fullmatch(name)
    if not (by_level or by_settings or name.lower().endswith(".json")):
        return None
    from hexjax.worlds.cooking.env import Cooking

    if by_level:
        levels = [int(level) for level in by_level[1].split("-")[1:]]
        return Cooking(levels or None, by_level[2] or split)
    if by_settings:
        recipe, take, go = map(int, by_settings.groups()[:3])
        skills = {skill[1:]: True for skill in by_settings.groups()[3:7] if skill}
        return Cooking(None, by_settings[8] or split, recipe=recipe, take=take, go=go, **skills)
    return Cooking(file=name)
