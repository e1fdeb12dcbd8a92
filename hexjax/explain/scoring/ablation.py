"""Appendix C's ablation with replays as the judge: how well the filters find the causes."""

import collections

import numpy as np

from hexjax.explain.causes.findings import Finding
from hexjax.explain.explanations import Measures
from hexjax.explain.trajectories import GAINS, Step

_RECALLED = 3


class Ablation:
    """Counts over all the rewards and victories that it is shown."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._counts: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )

    def add(self, finding: Finding) -> None:
        if finding.goal.kind not in GAINS or not finding.is_replayed:
            return
        before = finding.trajectory.steps[: finding.goal.index]
        earlier = [step for step in before if not step.is_move]  # as the filters name no move
        *_, asked_for = finding.filtered.values()
        drawn = self._rng.permutation(len(earlier))[: len(asked_for)]
        baselines = {
            "random": [earlier[index] for index in drawn],
            "rewarded": [step for step in earlier if step.reward > 0],
        }
        if (recalled := finding.goal.recalled) is not None:
            read = [before[index] for index in recalled if not before[index].is_move]
            baselines |= {"memory": read[:_RECALLED], "recent": earlier[-_RECALLED:]}
        for name, named in (finding.filtered | baselines).items():
            self._counts[name].update(_tally(finding, named))

    def table(self) -> dict[str, Measures]:
        def share(part: int, whole: int) -> float | None:
            return part / whole if whole else None

        return {
            name: {
                "precision": share(counts["right"], counts["named"]),
                "recall": share(counts["found"], counts["needed"]),
                "length": counts["named"] / counts["goals"],
                "goals": counts["goals"],
                "needed": counts["needed"],
            }
            for name, counts in self._counts.items()
        }


def _tally(finding: Finding, named: list[Step]) -> dict[str, int]:
    """Each step of the minimal replay makes at most one named step right."""
    causes = finding.minimal.causes
    matched = {finding.counterpart(step, [*causes, *finding.minimal.route]) for step in named}
    return {
        "goals": 1,
        "named": len(named),
        "right": len(matched - {None}),
        "needed": len(causes),
        "found": len(matched & set(causes)),
    }
