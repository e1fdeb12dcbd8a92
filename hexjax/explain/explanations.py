"""What `explanations.json` holds, and the one way to read it. docs/explaining.md has the fields."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NotRequired

from pydantic import JsonValue, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from hexjax.explain.records import EXPLANATIONS, EpisodeRecord, first_fault
from hexjax.explain.trajectories import Kind
from hexjax.games.records import Ending
from runjax import UserError, notebook
from runjax.files import read_bytes

if TYPE_CHECKING:
    from runjax.figures import Figure

Measures = dict[str, float | None]
_MAX_BYTES = 2**29


class Claim(TypedDict):
    step: int
    text: str
    verified: bool
    needed_for: int | None


class EscapeRecord(TypedDict):
    step: int
    command: str
    text: str


class Filtered(TypedDict):
    causes: list[int]
    text: str


class Goal(TypedDict):
    episode: int
    goal: int
    kind: Kind
    reward: int
    causes: list[int]
    route: list[int]
    headline: str
    claims: list[Claim]
    escape: NotRequired[EscapeRecord | None]
    """Only earlier versions wrote it."""
    text: str
    minimal: list[int]
    filtered: dict[str, Filtered]


class EditRecord(TypedDict):
    edit: Literal["delete", "insert", "replace"]
    step: int
    command: str


class Mistake(TypedDict):
    step: int
    edits: list[EditRecord]
    failed: list[int]
    text: str


class RepairRecord(EditRecord):
    episode: int
    score: int
    ending: Ending | None
    text: str
    commands: NotRequired[list[str]]
    mistakes: NotRequired[list[Mistake]]
    """Earlier versions wrote neither."""


class Failure(TypedDict):
    episode: int
    score: int
    end: Ending | Literal["limit"]
    text: str


@dataclasses.dataclass(frozen=True)
class Explanations:
    game: str
    episodes: int
    explainer: str
    top_k: int
    notes: list[str]
    temporal: list[Goal] = dataclasses.field(repr=False)
    faithfulness: dict[str, Measures]
    sanity: Measures | None
    ablation: dict[str, Measures]
    settings: dict[str, JsonValue] = dataclasses.field(repr=False)
    purposes: dict[str, list[str]] = dataclasses.field(repr=False, default_factory=dict)
    """By episode, what each step was for."""
    repairs: list[RepairRecord] = dataclasses.field(repr=False, default_factory=list)
    """For each episode that has one, the edits that avoid its loss or earn more."""
    failures: list[Failure] = dataclasses.field(repr=False, default_factory=list)
    """What went wrong in each episode that fell short."""
    summary: list[str] = dataclasses.field(default_factory=list)
    """The commonest causes."""

    def updated(self, newer: "Explanations") -> "Explanations":
        """With what went wrong in some episodes as `newer` tells it."""
        again = set(map(int, newer.purposes))
        repairs = [each for each in self.repairs if each["episode"] not in again] + newer.repairs
        failures = [each for each in self.failures if each["episode"] not in again] + newer.failures
        return dataclasses.replace(self, repairs=repairs, failures=failures)

    def records(self) -> list[dict[str, object]]:
        """A row for each goal, for a DataFrame."""
        names = ("episode", "goal", "kind", "reward", "causes", "route", "text")
        return [{name: goal.get(name) for name in names} for goal in self.temporal]

    def plot(self) -> "Figure":
        """Each explainer's comprehensiveness, with its 95% interval."""
        from runjax.figures import draw_bars

        if not (rows := self.faithfulness):
            raise UserError("no explainer was tested; use explain_run with faithfulness_steps")
        means = [row["comprehensiveness"] or 0 for row in rows.values()]
        errors = [row["comprehensiveness_error"] or 0 for row in rows.values()]
        unit = f"Fall in the command's probability without the top {self.top_k} triples"
        return draw_bars(list(rows), means, unit, errors)

    def _repr_html_(self) -> str:
        first = self.temporal[0]["episode"] if self.temporal else 0
        goals = [goal["text"] for goal in self.temporal if goal["episode"] == first]
        failures = [*(failure["text"] for failure in self.failures[:1]), "\n".join(self.summary)]
        parts = [notebook.text("\n\n".join([f"Episode {first}", *goals, *failures, *self.notes]))]
        for label, rows in (("explainer", self.faithfulness), ("filters", self.ablation)):
            if rows:
                parts.append(notebook.records_table([{label: n} | r for n, r in rows.items()]))
        return "".join(parts)


def read_explanations(folder: Path) -> Explanations:
    data = read_bytes(path := folder / EXPLANATIONS, "file of explanations", _MAX_BYTES)
    try:
        return TypeAdapter(Explanations).validate_json(data)
    except ValidationError as error:
        fault = first_fault(error)
        raise UserError(f"{path} is damaged ({fault}); run `hexjax explain` again") from None


def is_goal_of(goal: Goal, episode: EpisodeRecord) -> bool:
    """False for a goal that was found in another episode."""
    at, steps = goal["goal"], episode["steps"]
    named = [
        *goal["route"],
        *(each["step"] for each in (*goal["claims"], goal.get("escape")) if each),
    ]
    if not (0 <= at < len(steps) and all(0 <= step <= at for step in named)):
        return False
    # The score before the first command is not recorded.
    return at == 0 or steps[at]["score"] - steps[at - 1]["score"] == goal["reward"]
