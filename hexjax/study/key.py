"""`key.json`, which alone says what method is behind each explanation on each form."""

from pathlib import Path
from typing import Any, NamedTuple

from hexjax.study.design import QUESTIONS, Kind, Showing
from runjax.errors import UserError
from runjax.files import read_versioned

FORMAT_VERSION = 1
_MAX_BYTES = 2**28


class Row(NamedTuple):
    """What one numbered item of a form, and so one row of its answers, is about."""

    part: str
    kind: Kind
    methods: tuple[str, str]
    game: str
    item: int
    """In the part's pool."""
    side: int
    """The index in `methods` of explanation A or, for ratings, of the one that is rated."""


class Key(NamedTuple):
    code: str
    """A checksum of the study's contents, with which its forms' names begin."""
    forms: dict[str, list[Row]]


def sides(kind: Kind, showing: Showing) -> list[int]:
    """`Row.side` for each row that a showing takes: a pair has one, and ratings have two."""
    return [showing.first, 1 - showing.first] if kind == "ratings" else [showing.first]


def read_key(study: Path) -> Key:
    path = study / "key.json"
    if not path.is_file():
        raise UserError(f"{study} has no key.json; give the --out folder of `hexjax study export`")
    return read_versioned(path, "study's key", _MAX_BYTES, FORMAT_VERSION, _key)


def _key(saved: dict[str, Any]) -> Key:
    forms = {}
    for name, part in saved["parts"].items():
        kind, methods, items = part["kind"], (part["method"], part["against"]), part["items"]
        if kind not in QUESTIONS:
            raise ValueError(kind)
        for form, showings in part["forms"].items():
            forms[form] = [
                Row(name, kind, methods, items[showing["item"]]["game"], showing["item"], side)
                for showing in showings
                for side in sides(kind, Showing(**showing))
            ]
    if not (forms and all(forms.values())):
        raise ValueError("a study has forms, and each has rows")
    return Key(saved["code"], forms)
