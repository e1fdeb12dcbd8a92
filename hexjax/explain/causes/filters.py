"""The paper's three filters (section 3.2 and appendix A.3).

Each takes steps in order, the goal last, and returns those that it keeps, the goal still last.
"""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hexjax.explain.trajectories import Effect, Step, Trajectory
from hexjax.games.commands import spelled_out
from hexjax.games.memo import Memo
from hexjax.games.things import WORD
from hexjax.language.transcripts import Context

if TYPE_CHECKING:
    from hexjax.language import ActionModel

Filter = Callable[[Sequence[Step]], list[Step]]
_WORD_LENGTH = 6  # what every parser reads of a word
_FILLERS = frozenset(["a", "an", "the", "of", "in", "on", "to", "with", "and"])


def candidate_steps(trajectory: Trajectory, goal: int) -> list[Step]:
    """What the filters start from: the goal, and the earlier steps that scored or added a triple.

    Moves that earned nothing are left out. Nearly all recur in every rollout, and explain little.
    """
    last = trajectory.step(goal)
    earlier = trajectory.steps[:goal]
    return [*(step for step in earlier if step.kind or (step.effects and not step.is_move)), last]


class Rollouts:
    """When each effect first came about in each of many episodes."""

    def __init__(self, trajectories: Iterable[Trajectory] = ()) -> None:
        firsts: dict[Effect, dict[int, int]] = collections.defaultdict(dict)
        self._probabilities: Memo[float] = Memo(100_000)
        self.count = 0
        for trajectory in trajectories:
            for step in trajectory.steps:
                for effect in (*step.effects, step.outcome) if step.kind else step.effects:
                    firsts[effect].setdefault(self.count, step.index)
            self.count += 1
        self._firsts = _with_short_names_joined(firsts)

    def probability(self, earlier: Effect, later: Effect) -> float:
        """Equation 7 with order: the share of episodes with `later` that had `earlier` first."""
        if (known := self._probabilities.get((earlier, later))) is None:
            befores, afters = self._firsts.get(earlier, {}), self._firsts.get(later, {})
            hits = sum(befores.get(episode, index) < index for episode, index in afters.items())
            known = self._probabilities[earlier, later] = hits / max(len(afters), 1)
        return known


def _with_short_names_joined(
    firsts: dict[Effect, dict[int, int]],
) -> dict[Effect, dict[int, int]]:
    """One rollout's "small window" is another's "window", but never its "large window"."""
    joined = {effect: dict(times) for effect, times in firsts.items()}
    for effect in firsts:
        subject, relation, other = effect
        short = (
            (subject, relation, other.rpartition(" ")[2])
            if relation == "have"
            else (subject.rpartition(" ")[2], relation, other)
        )
        if short == effect or short not in firsts:
            continue
        for one, two in ((effect, short), (short, effect)):
            for episode, index in firsts[two].items():
                joined[one][episode] = min(index, joined[one].get(episode, index))
    return joined


def bayes_filter(steps: Sequence[Step], rollouts: Rollouts, threshold: float = 0.9) -> list[Step]:
    """Works back from the goal, keeping a step that nearly always comes before one already kept."""
    *earlier, goal = steps
    kept, chain = [goal], [goal.outcome] if goal.kind else sorted(goal.effects)
    for step in reversed(earlier):
        # Of several times that the same was done, the last one counts.
        own = {*step.effects, step.outcome} if step.kind else step.effects
        needed = [
            effect
            for effect in sorted(own.difference(chain))
            if any(rollouts.probability(effect, later) >= threshold for later in chain)
        ]
        if needed:
            kept.append(step)
            chain += needed
    return kept[::-1]


class Calm:
    """An action model that remembers its proposals, since rollouts repeat one another."""

    def __init__(self, model: "ActionModel", top_k: int = 30) -> None:
        self._model, self._top_k = model, top_k
        self._proposals: dict[Context, set[str]] = {}

    def expects(self, pairs: Sequence[tuple[Step, Step]]) -> list[bool]:
        """Whether, having seen each first step, the model proposes the second step's command."""
        contexts = [Context(a.look, a.command, b.look) for a, b in pairs]
        new = [context for context in dict.fromkeys(contexts) if context not in self._proposals]
        found = self._model.propose(new, self._top_k, beams=-(-4 * self._top_k // 3)) if new else []
        for context, proposals in zip(new, found, strict=True):
            self._proposals[context] = {_as_parsed(proposal.command) for proposal in proposals}
        return [
            _as_parsed(later.command) in self._proposals[context]
            for (_, later), context in zip(pairs, contexts, strict=True)
        ]


def calm_filter(steps: Sequence[Step], calm: Calm) -> list[Step]:
    """Keeps a step after which the language model expects the command of some later one."""
    dropped = set(range(len(steps) - 1))
    for distance in range(1, len(steps)):
        doubtful = [place for place in sorted(dropped) if place + distance < len(steps)]
        expected = calm.expects([(steps[place], steps[place + distance]) for place in doubtful])
        dropped -= {place for place, is_so in zip(doubtful, expected, strict=True) if is_so}
    return [step for place, step in enumerate(steps) if place not in dropped]


def semantic_filter(steps: Sequence[Step], high_value: float = np.inf) -> list[Step]:
    """Keeps a step that scored, has a critic's value past ±`high_value`, or bears on a later one.

    It bears on it if their commands name the same thing, if a thing that it acted on is in sight
    there, or if it ends in the room where the later one is played.
    """
    *earlier, goal = steps
    kept, named, in_sight, rooms = [goal], _named(goal), set(goal.in_sight), {goal.room}
    for step in reversed(earlier):
        own = _named(step)
        acted_on = own | {name for effect in step.effects for name in effect[::2]}
        if (
            own & named
            or acted_on & in_sight
            or step.next_room in rooms
            or step.reward
            or abs(step.value or 0) > high_value
        ):
            kept.append(step)
        named |= own
        in_sight |= step.in_sight
        rooms.add(step.room)
    return kept[::-1]


def _named(step: Step) -> set[str]:
    """The things in sight that the command has a word of."""
    words = {word[:_WORD_LENGTH] for word in step.command.lower().split()[1:]} - _FILLERS
    return {
        name
        for name in step.in_sight
        if not words.isdisjoint(word[:_WORD_LENGTH] for word in WORD.findall(name))
    }


def _as_parsed(command: str) -> str:
    words = spelled_out(command).split()
    return " ".join(word[:_WORD_LENGTH] for word in words if word not in ("a", "an", "the"))
