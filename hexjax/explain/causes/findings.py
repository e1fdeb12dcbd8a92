"""Temporal explanations: for each goal of an episode, the earlier steps that it rests on."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hexjax.config.explain import ExplainConfig
from hexjax.explain.causes import prose
from hexjax.explain.causes.filters import (
    Calm,
    Filter,
    Rollouts,
    bayes_filter,
    calm_filter,
    candidate_steps,
    semantic_filter,
)
from hexjax.explain.causes.minimal import Minimal, Recording
from hexjax.explain.causes.replay import Budget, Plan
from hexjax.explain.explanations import Claim, Goal
from hexjax.explain.trajectories import HARMS, Step, Trajectory


class Finding(NamedTuple):
    """What is known about one goal."""

    episode: int
    trajectory: Trajectory
    minimal: Minimal
    is_replayed: bool
    """If not, `minimal` is empty: the goal is a harm, or the budget ran out."""
    filtered: dict[str, list[Step]]
    """By combination of filters. The last is the one that was asked for."""

    @property
    def goal(self) -> Step:
        return self.trajectory.steps[self.minimal.goal]

    def counterpart(self, step: Step, among: Iterable[int]) -> int | None:
        """The one of `among` that is `step`, or else did the same."""
        others = [self.trajectory.steps[index] for index in among]
        alike = (other for other in others if other.effects & step.effects)
        return step.index if step in others else next((other.index for other in alike), None)


def find_causes(
    episode: int,
    recording: Recording,
    rollouts: Rollouts,
    calm: Calm | None,
    config: ExplainConfig,
    budget: Budget,
) -> list[Plan[Finding]]:
    """A plan for each goal of an episode."""
    trajectory = recording.trajectory
    filters = _filters(trajectory, rollouts, calm, config)

    def find(goal: Step) -> Plan[Finding]:
        found = None
        if goal.kind not in HARMS:  # what a harm came of is for the search for mistakes to say
            found = yield from budget.limit(recording.minimal(goal.index))
        minimal, filtered = (
            found or Minimal(goal.index, {}, ()),
            _combine(filters, trajectory, goal),
        )
        return Finding(episode, trajectory, minimal, bool(found), filtered)

    return list(map(find, trajectory.goals()))


def _filters(
    trajectory: Trajectory, rollouts: Rollouts, calm: Calm | None, config: ExplainConfig
) -> dict[str, Filter]:
    values = [abs(step.value) for step in trajectory.steps if step.value is not None]
    high = float(np.quantile(values, config.value_quantile)) if values else np.inf
    known: dict[str, Filter] = {
        "bayes": functools.partial(
            bayes_filter, rollouts=rollouts, threshold=config.bayes_threshold
        ),
        "semantic": functools.partial(semantic_filter, high_value=high),
    }
    if calm:
        known["calm"] = functools.partial(calm_filter, calm=calm)
    return {name: known[name] for name in config.filters if name in known}


def _combine(
    filters: dict[str, Filter], trajectory: Trajectory, goal: Step
) -> dict[str, list[Step]]:
    kept: dict[tuple[str, ...], list[Step]] = {(): candidate_steps(trajectory, goal.index)}
    for name, apply in filters.items():
        # The language model is too slow to read what the Bayesian filter would have dropped.
        is_second = name == "calm" and "bayes" in filters
        kept |= {
            (*names, name): apply(steps) for names, steps in kept.items() if names or not is_second
        }
    return {
        "+".join(names) or "none": [step for step in steps[:-1] if not step.is_move]
        for names, steps in kept.items()
    }


def to_record(finding: Finding, explainer: str) -> Goal:
    """An entry of `temporal` in `explanations.json`."""
    goal, minimal, steps = finding.goal, finding.minimal, finding.trajectory.steps
    assert goal.kind
    causes: Sequence[Step] = [steps[index] for index in minimal.causes]
    if explainer == "filters" and finding.is_replayed:
        *_, causes = finding.filtered.values()
    claims = [_claim(finding, cause) for cause in causes]
    headline = prose.headline(goal)
    if not finding.is_replayed:
        headline += " What it needed would take too long to replay." * (goal.kind not in HARMS)
    elif not claims:
        needed = f"It took no earlier step{' but the moves that led there' * bool(minimal.route)}."
        headline += f" {needed if explainer == 'replay' else prose.NOTHING_KEPT}"
    return {
        "episode": finding.episode,
        "goal": goal.index,
        "kind": goal.kind,
        "reward": goal.reward,
        "causes": [cause.index for cause in causes],
        "route": list(minimal.route),
        "headline": headline,
        "claims": claims,
        "text": "\n".join([headline, *(claim["text"] for claim in claims)]),
        "minimal": sorted([*minimal.causes, *minimal.route, goal.index]),
        "filtered": {
            name: {"causes": [step.index for step in kept], "text": prose.story(kept, goal)}
            for name, kept in finding.filtered.items()
            if name not in ("none", "semantic") or kept is causes or len(finding.filtered) < 3
        },
    }


def _claim(finding: Finding, cause: Step) -> Claim:
    needs, text = finding.minimal.causes, prose.played(cause)
    proven = finding.counterpart(cause, needs)
    if proven is None or needs[proven].step <= cause.index:
        doubt = "A replay does without it." if proven is None else f"It repeats step {proven}."
        return {
            "step": cause.index,
            "text": f"{text} {doubt}",
            "verified": False,
            "needed_for": None,
        }
    need = needs[proven]
    text += " " + prose.purpose(cause, need, finding.trajectory.steps[need.step])
    return {"step": cause.index, "text": text, "verified": True, "needed_for": need.step}
