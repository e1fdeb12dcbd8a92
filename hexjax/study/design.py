"""What raters are asked, who is shown what, and `key.json`, which alone tells the methods apart."""

import dataclasses
import math
import random
from pathlib import Path
from typing import Any, Literal, NamedTuple

from runjax.errors import UserError
from runjax.files import read_versioned
from runjax.settings import require_at_least, require_range, require_types

Kind = Literal["steps", "ratings", "summaries"]

_PREFERENCES = {
    "confidence": "Which explanation leaves you surer that the agent chose well?",
    "human_likeness": "Which explanation is closer to how a person would think?",
    "understandability": "Which explanation better shows you why the agent did this?",
}
_STATEMENTS = {
    "confidence": "By following this explanation, I could reach the agent's score.",
    "human_likeness": "A person could have written this explanation.",
    "understandability": "I find this explanation easy to understand.",
    "goal_context": "Knowing the goal, I can see why the agent gave these commands in this order.",
    "readability": "I find this explanation easy to read.",
}
QUESTIONS: dict[Kind, dict[str, str]] = {
    "steps": _PREFERENCES,
    "ratings": _STATEMENTS,
    "summaries": _PREFERENCES,
}
SCALE = ("Strongly disagree", "Disagree", "Undecided", "Agree", "Strongly agree")
FORMAT_VERSION = 1
_MAX_BYTES = 2**28


@dataclasses.dataclass(frozen=True)
class StudyConfig:
    """The numbers of pairs and raters are the paper's. It gives none for trajectories."""

    pairs: int = 60
    """In the pool of each comparison."""
    pairs_per_form: int = 10
    """How many of them one rater judges."""
    trajectories: int = 18
    """In the pool whose explanations are rated from 1 to 5."""
    trajectories_per_form: int = 3
    """How many of them one rater reads."""
    raters: int = 5
    """Each pair or trajectory is on at least this many forms."""
    max_steps: int = 40
    """The longest transcript that a rater is asked to read."""
    seed: int = 0
    """Of the pools, the order and the sides."""

    def __post_init__(self) -> None:
        require_types(self)
        require_range(self, 1, 1000, "pairs", "trajectories")
        require_range(self, 1, 100, "raters")
        require_at_least(self, 1, "pairs_per_form", "trajectories_per_form", "max_steps")
        require_at_least(self, 0, "seed")

    def sizes(self, kind: Kind) -> tuple[int, int]:
        """Of the pool, and of a form."""
        if kind == "ratings":
            return self.trajectories, self.trajectories_per_form
        return self.pairs, self.pairs_per_form


class Showing(NamedTuple):
    item: int
    first: int
    """Which of the item's two explanations comes first: 0 for the method's, 1 for its rival's."""


def assign(items: int, per_form: int, raters: int, rng: random.Random) -> list[list[Showing]]:
    """The fewest forms that show every item `raters` times, each way round in turn.

    A form takes the items that have been shown least, so any first few forms are balanced too.
    """
    per_form, shown, forms = min(per_form, items), [0] * items, []
    starts = rng.sample(range(items), items)
    for _ in range(math.ceil(items * raters / per_form)):
        chosen = sorted(range(items), key=lambda item: (shown[item], rng.random()))[:per_form]
        rng.shuffle(chosen)
        forms.append([Showing(item, (starts[item] + shown[item]) % 2) for item in chosen])
        for item in chosen:
            shown[item] += 1
    return forms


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
