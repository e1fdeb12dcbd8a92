"""Worlds by name. Asking about any other name loads no JAX."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hexjax.worlds.cooking.env import Cooking

WORLDS = ("cooking", *(f"cooking-{level}" for level in range(1, 6)))
_NAME = re.compile(
    r"""(?: (?P<file> .+\.(?i:json) )
          | cooking
            (?: (?P<levels> (-\d+)* )
              | (?P<settings> (-(recipe|take|go)\d+|-open|-cook|-cut|-drop)+ ) )
            (-(?P<split> train|valid|test|all ))?
        ) (-limit(?P<limit> \d+ ))?""",
    re.VERBOSE,
)


def find_world(name_or_path: str | Path, split: str = "train") -> "Cooking | None":
    """The world of a name such as "cooking-4" or of a `.json` by tw-make, or else None.

    It opens any world's own `name`, such as "cooking-recipe2-take1-go6-cut" or "cooking-4-test".
    A split in the name comes before `split`.
    """
    if not (named := _NAME.fullmatch(str(name_or_path))):
        return None
    from hexjax.worlds.cooking.env import Cooking

    levels = [int(level) for level in re.findall(r"\d+", named["levels"] or "")]
    settings = re.findall(r"([a-z]+)(\d*)", named["settings"] or "")
    return Cooking(
        levels or None,
        named["split"] or split,
        draw=None,
        sizes=None,
        file=named["file"],
        max_commands=int(named["limit"]) if named["limit"] else None,
        **{name: int(number or 1) for name, number in settings},
    )
