"""The templates and dictionary that releases up to format 2 read from a story.

Their runs hold indices into both lists. This is for their migration alone.
"""

import re
from pathlib import Path

from hexjax.games.commands import refusal
from hexjax.games.description import read_description
from hexjax.games.frotz import Frotz
from hexjax.games.grammar import read_templates
from hexjax.games.story import Story, read_story
from hexjax.games.zscii import Charset


class _AsReleased(Story):
    """The compiler was told by the serial number, and every letter beyond ASCII was lost."""

    @property
    def is_zil(self) -> bool:
        return not re.fullmatch(rb"[0-79]\d[01]\d[0-3]\d", self.data[0x12:0x18])

    @property
    def charset(self) -> Charset:
        return Charset(6 if self.version == 3 else 9, extras="")


def released_lists(path: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The templates and the dictionary."""
    story, described = read_story(path), path.with_suffix(".toml")
    frotz = Frotz(story)
    templates = (
        (read_description(described).templates if described.exists() else ())
        or (frotz.env.act_gen.templates if story.bindings else ())
        or read_templates(_AsReleased(story.path, story.data))
    )
    kept = tuple(text for text in dict.fromkeys((*templates, "wait")) if not refusal(text))
    return kept, tuple(dict.fromkeys(word.word for word in frotz.words))
