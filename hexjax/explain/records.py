"""What `trajectories.jsonl` holds, and the one way to read it. docs/explaining.md has the fields.

A record is a dictionary whose fields and their types have been checked.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from hexjax.games.records import Ending
from hexjax.knowledge import Turn
from runjax import UserError
from runjax.files import locked

TRAJECTORIES, EXPLANATIONS = "trajectories.jsonl", "explanations.json"
MAX_LINE_BYTES = 2**28  # an episode of 500 steps takes about 2 MB
StoredTriple = Annotated[list[str], Field(min_length=3, max_length=3)]


class Said(TypedDict):
    command: str
    wording: NotRequired[str]


class Alternative(Said):
    probability: float


class ReasonRecord(TypedDict):
    triple: StoredTriple
    sentence: str
    weight: float
    rival: NotRequired[str]
    probability_without: NotRequired[float]


class Substring(TypedDict):
    text: str
    weight: float


class Recall(TypedDict):
    step: int
    weight: float


class Thoughts(TypedDict, total=False):
    """What only an agent's own steps have."""

    value: float
    probability: float
    alternatives: list[Alternative]
    explanation: list[ReasonRecord]
    because: str
    attention: list[float]
    substrings: list[Substring]
    recalled: list[Recall]


class StepRecord(Said, Thoughts):
    look: str
    inventory: str
    triples: list[StoredTriple]
    text: str
    score: int
    repeated: NotRequired[int]
    error: NotRequired[str]
    purpose: NotRequired[str]


class EpisodeRecord(TypedDict):
    game: NotRequired[str]
    emulator_seed: int
    score: int
    max_score: NotRequired[int]
    end: Ending | Literal["limit"]
    trained_steps: NotRequired[int]
    mask_dropout: NotRequired[bool]
    opening: str
    steps: list[StepRecord]
    final_triples: NotRequired[list[StoredTriple]]
    unplayed: NotRequired[list[str]]
    blanks: NotRequired[list[int]]
    luck: NotRequired[dict[int, int]]
    differs: NotRequired[str]


def said(played: Said) -> str:
    """The command of a step or of an alternative, with its things called by their names."""
    return played.get("wording") or played["command"]


def step_record(before: Turn, command: str, after: Turn) -> StepRecord:
    seen, reached = before.observation, after.observation
    step = StepRecord(
        look=seen.look,
        inventory=seen.inventory,
        triples=list(map(list, before.graph.triples())),
        command=command,
        text=reached.text,
        score=reached.score,
    )
    if reached.repeated:
        step["repeated"] = reached.repeated
    if reached.error:
        step["error"] = reached.error
    return step


def episode_record(
    game: str, seed: int, steps: list[StepRecord], first: Turn, last: Turn
) -> EpisodeRecord:
    seen = last.observation
    episode = EpisodeRecord(
        game=game,
        emulator_seed=seed,
        score=seen.points,
        max_score=first.observation.max_score,
        end=seen.ending or "limit",
        opening=first.observation.text,
        steps=steps,
    )
    if not seen.ending:
        episode["final_triples"] = list(map(list, last.graph.triples()))
    return episode


def _consistent(episode: EpisodeRecord) -> EpisodeRecord:
    for index, step in enumerate(episode["steps"]):
        if len(step.get("attention") or step["triples"]) != len(step["triples"]):
            raise ValueError(f"step {index} has attention for other triples")
        if not all(0 <= read["step"] < index for read in step.get("recalled", ())):
            raise ValueError(f"step {index} recalls one that is not earlier")
    return episode


_EPISODE = TypeAdapter[EpisodeRecord](Annotated[EpisodeRecord, AfterValidator(_consistent)])


def as_line(episode: EpisodeRecord) -> bytes:
    return _EPISODE.dump_json(episode) + b"\n"


def read_episodes(path: Path) -> Iterator[EpisodeRecord]:
    """The episodes of a file, one at a time."""
    if not path.is_file():
        raise UserError(f"there is no {path}; write it by `hexjax evaluate`")
    with path.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), start=1):
            try:
                if line.strip():
                    yield _EPISODE.validate_json(line)
            except ValidationError as error:
                fault = f"damaged ({first_fault(error)})" if line.endswith(b"\n") else "cut off"
                raise UserError(
                    f"line {number} of {path} is {fault}; delete it, or run `hexjax evaluate` again"
                ) from None


def holds_only_episodes(folder: Path) -> bool:
    """As the --out of `hexjax evaluate` or `explain` does, which has no agent."""
    return (folder / TRAJECTORIES).exists() and not (folder / "config.json").exists()


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc'])) or 'all of it'}: {fault['msg']}"


def held(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Lets one job at a time write a folder's episodes, or explanations that point into them."""
    refusal = f"{folder} is being evaluated or explained; wait for that to end"
    return locked(folder / ".episodes.lock", refusal)
