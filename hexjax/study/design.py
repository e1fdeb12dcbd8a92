"""What raters are asked, and who is shown what."""

import dataclasses
import math
import random
from typing import Literal, NamedTuple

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
