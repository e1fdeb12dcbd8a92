"""Drawing what raters will judge from explained runs, in one pass over the trajectories."""

import collections
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hexjax.explain.english import sentence
from hexjax.explain.explanations import Goal, is_goal_of, read_explanations
from hexjax.explain.records import (
    EXPLANATIONS,
    TRAJECTORIES,
    EpisodeRecord,
    StepRecord,
    read_episodes,
    said,
)
from hexjax.explain.trajectories import GAINS
from hexjax.knowledge import Triple
from hexjax.study.design import Kind, StudyConfig
from runjax.errors import UserError

Record = dict[str, Any]
"""An item, as the JSON that a form embeds."""
_ABLATIONS = [("bayes+calm", "bayes"), ("bayes+calm+semantic", "bayes+calm")]
_ABLATION_WITHOUT_MODEL = ("bayes+semantic", "bayes")


class MethodPair(NamedTuple):
    kind: Kind
    method: str
    against: str


_STEPS = MethodPair("steps", "graph attention", "LSTM attention")
_RATINGS = MethodPair("ratings", "temporal", "immediate")


class _Candidate(NamedTuple):
    comparison: MethodPair
    step: int
    scene: Record
    """What the rater reads before the explanations."""
    texts: tuple[str, str]
    identity: object
    """Equal for candidates that a rater would take for repeats."""


@dataclasses.dataclass
class ItemSample:
    """A uniform sample of each game's distinct items: those with the least hashes."""

    size: int
    identical: int = 0
    by_game: dict[str, dict[bytes, Record]] = dataclasses.field(default_factory=dict)

    def offer(self, rank: bytes, item: Record) -> None:
        if item["texts"][0].split() == item["texts"][1].split():
            self.identical += 1
            return
        kept = self.by_game.setdefault(item["game"], {})
        kept.setdefault(rank, item)
        if len(kept) > self.size:
            del kept[max(kept)]

    def items(self) -> list[Record]:
        """The games take turns, and one that runs out leaves its places to the others."""
        ranked = ([kept[rank] for rank in sorted(kept)] for kept in self.by_game.values())
        turns = itertools.chain.from_iterable(itertools.zip_longest(*ranked))
        return [item for item in turns if item][: self.size]


def draw(
    runs: Sequence[Path], config: StudyConfig
) -> tuple[dict[MethodPair, ItemSample], list[str]]:
    """The pool of each comparison, and notes for the researcher."""
    pools = {each: ItemSample(config.sizes(each.kind)[0]) for each in (_STEPS, _RATINGS)}
    notes: list[str] = []
    for index, run in enumerate(runs):
        game, goals = _read_explanations(run)
        readable = [goal for goal in goals if goal["goal"] < config.max_steps]
        notes += [f"{run.name}: {note}" for note in _notes(goals, readable, config.max_steps)]
        for episode, found in _candidates(run, readable):
            item = {"game": game, "run": index, "episode": episode, "step": found.step}
            rank = hashlib.sha256(json.dumps([config.seed, game, found.identity]).encode())
            pool = pools.setdefault(
                found.comparison, ItemSample(config.sizes(found.comparison.kind)[0])
            )
            pool.offer(rank.digest(), item | {"scene": found.scene, "texts": found.texts})
    return pools, notes


def _read_explanations(run: Path) -> tuple[str, list[Goal]]:
    """The game, and the goals that the agent wanted: nobody is asked to justify a death."""
    path = run / EXPLANATIONS
    if not run.is_dir():
        raise UserError(f"{run} is not a folder; give the --out folder of `hexjax train`")
    if not path.exists():
        first = "" if (run / TRAJECTORIES).exists() else f"`hexjax evaluate {run}` and "
        raise UserError(f"{run} is not explained yet; run {first}`hexjax explain {run}`")
    told = read_explanations(run)
    return told.game, [goal for goal in told.temporal if goal["kind"] in GAINS and goal["filtered"]]


def _texts(goal: Goal) -> dict[str, str]:
    return {name: kept["text"].strip() for name, kept in goal["filtered"].items()}


def _notes(goals: list[Goal], readable: list[Goal], max_steps: int) -> Iterator[str]:
    if not goals:
        yield "the agent never scored, so only its single steps are used"
    if late := len(goals) - len(readable):
        yield f"left out {late:,} of {len(goals):,} goals, which lie past --max-steps {max_steps}"
    if readable:
        texts = _texts(readable[0])
        yield f"the temporal explanation is that of {_fullest(texts)}"
        if not (ablations := _ablations(texts)):
            yield "appendix C's pairs need `hexjax explain` with its default --filters"
        elif ablations == [_ABLATION_WITHOUT_MODEL]:
            yield "explained with no language model, so bayes is compared with bayes+semantic"


def _ablations(texts: dict[str, str]) -> list[tuple[str, str]]:
    wanted = _ABLATIONS if "bayes+calm" in texts else [_ABLATION_WITHOUT_MODEL]
    return [pair for pair in wanted if all(map(texts.get, pair))]


def _fullest(texts: dict[str, str]) -> str:
    return max(texts, key=lambda name: (name.count("+"), name != "none"))


def _candidates(run: Path, goals: list[Goal]) -> Iterator[tuple[int, _Candidate]]:
    stale = UserError(
        f"the explanations of {run} are of other episodes; run `hexjax explain` again"
    )
    waiting = collections.defaultdict(list)
    for goal in goals:
        waiting[goal["episode"]].append(goal)
    for episode, trajectory in enumerate(read_episodes(run / TRAJECTORIES)):
        found = list(_of_steps(trajectory))
        for goal in waiting.pop(episode, []):
            if not is_goal_of(goal, trajectory):
                raise stale
            found += _of_goal(goal, trajectory)
        yield from ((episode, candidate) for candidate in found)
    if waiting:
        raise stale


def attended(step: StepRecord) -> list[str]:
    """The paper's sentences for a step, whichever explainer wrote it."""
    if "because" not in step:
        return [reason["sentence"] for reason in step.get("explanation", ())]
    ranked = sorted(zip(step["triples"], step["attention"], strict=True), key=lambda p: -p[1])
    return [sentence(Triple(*triple)) for triple, weight in ranked[:3] if weight > 0]


def _of_steps(trajectory: EpisodeRecord) -> Iterator[_Candidate]:
    steps = trajectory["steps"]
    for at, step in enumerate(steps):
        sentences = attended(step)
        stretches = [" ".join(stretch["text"].split()) for stretch in step.get("substrings", ())]
        # Equally many lines, so that length gives neither method away.
        if (lines := min(len(sentences), len(stretches))) and "error" not in step:
            seen = {"look": step["look"], "inventory": step["inventory"], "command": said(step)}
            before = _turn(steps[at - 1]) if at else {"command": "", "text": trajectory["opening"]}
            texts = "\n".join(sentences[:lines]), "\n".join(stretches[:lines])
            yield _Candidate(_STEPS, at, seen | {"before": before}, texts, seen)


def _of_goal(goal: Goal, trajectory: EpisodeRecord) -> Iterator[_Candidate]:
    at, texts = goal["goal"], _texts(goal)
    steps = trajectory["steps"][: at + 1]
    points = f"score {goal['reward']} point{'s' * (goal['reward'] != 1)}"
    scene = {
        "goal": "win the game" if goal["kind"] == "victory" else points,
        "opening": trajectory["opening"],
        "turns": [_turn(step) for step in steps],
    }
    if temporal := texts[_fullest(texts)]:
        immediate = "\n".join(_commentary(number, step) for number, step in enumerate(steps))
        commands = [step["command"] for step in steps]
        yield _Candidate(_RATINGS, at, scene, (temporal, immediate), commands)
    for method, against in _ablations(texts):
        pair = texts[method], texts[against]
        yield _Candidate(MethodPair("summaries", method, against), at, scene, pair, pair)


def _turn(step: StepRecord) -> Record:
    return {"command": said(step), "text": step["text"]}


def _commentary(number: int, step: StepRecord) -> str:
    why = " ".join(attended(step))
    return f'Step {number}, "{said(step)}": {why or "I know nothing yet."}'
