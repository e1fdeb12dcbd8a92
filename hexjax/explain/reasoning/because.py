"""Why this command, and not its rivals? The facts that decided, each tested before it is told.

The test takes one fact out of the observation, and asks the agent how the log-odds of its command
against its rivals have moved.
"""

import dataclasses
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from hexjax.envs.packing import Tree
from hexjax.explain.english import listed, percent
from hexjax.explain.reasoning.facts import Fact, Substitutes, facts_in, supposed, without, worded
from hexjax.explain.reasoning.policy import Policy
from hexjax.explain.reasoning.rivals import Choice
from hexjax.explain.records import ReasonRecord
from hexjax.games.memo import Memo

LEAST_PROBABILITY = 0.25  # a less likely command was drawn by chance, and has no reason
LEAST_SHIFT = math.log(2)  # taking a reason away at least halves the odds,
LEAST_SHARE = 0.2  # takes this share of the log-odds, since a sure agent has large ones,
LEAST_DOUBT = 0.25  # and leaves the rivals this much of a chance
LEAST_OF_BEST = 0.5  # a reason has at least this share of the weightiest one's shift
_MOST_SHIFT = 100.0  # stands for a command that is masked without the fact
_ALWAYS = 0.9
_MEMORY_STEPS = 10  # for so long, a new fact is also kept out of the recurrent state
_SINGLY = 16  # facts; any older ones are first tested all together
_CACHED_STEPS = 1000

Removal = tuple[Fact, ...]
Told = tuple[list[ReasonRecord], str]
"""The reasons of a step, and its "Because" line."""


@dataclasses.dataclass
class _History:
    steps: int = 0
    first_seen: dict[Fact, int] = dataclasses.field(default_factory=dict)
    carries: dict[Removal, Tree] = dataclasses.field(default_factory=dict)
    """What the recurrent state would be, had the agent not known those facts."""


class _Tested(NamedTuple):
    fact: Fact
    shift: float
    log_probabilities: np.ndarray  # [M] without the fact


class ReasonFinder:
    """Follows episodes from their openings. Give it every step, in order."""

    def __init__(self, policy: Policy, top_k: int, substitutes: Substitutes) -> None:
        self._policy, self._top_k, self._substitutes = policy, top_k, substitutes
        carry = policy.trained.agent.initial_carry(1)
        self._has_memory = any(map(np.size, jax.tree.leaves(carry)))
        self._histories: dict[int, _History] = {}
        self._told: Memo[Told] = Memo(_CACHED_STEPS)

    def __call__(self, choices: Mapping[int, Choice]) -> dict[int, Told]:
        """One more step of each of the numbered episodes."""
        self._histories = {n: self._histories.get(n) or _History() for n in choices}
        if self._has_memory:
            return self._explain(choices)
        # With no memory, a step that comes again has the same reasons.
        keys = {number: _identity(choice) for number, choice in choices.items()}
        new = {key: number for number, key in keys.items() if self._told.get(key) is None}
        for number, told in self._explain({n: choices[n] for n in new.values()}).items():
            self._told[keys[number]] = told
        return {number: self._told.get(key) for number, key in keys.items()}

    def _explain(self, choices: Mapping[int, Choice]) -> dict[int, Told]:
        tests = [(n, removal) for n in choices for removal in self._removals(n, choices[n])]
        results = self._test(tests, choices)
        singly = [
            (number, (fact,))
            for (number, removal), (_, scores) in results.items()
            if len(removal) > 1 and _passes(choices[number], scores)
            for fact in removal
        ]
        results |= self._test(singly, choices)
        told = {}
        for number, choice in choices.items():
            own = {removal: result for (n, removal), result in results.items() if n == number}
            history = self._histories[number]
            history.steps += 1
            history.carries = {removal: carry for removal, (carry, _) in own.items()}
            passed = [
                _Tested(removal[0], _shift(choice, scores), scores)
                for removal, (_, scores) in own.items()
                if len(removal) == 1 and _passes(choice, scores)
            ]
            told[number] = _tell(
                choice, _ranked(passed, choice.named)[: self._top_k] if passed else []
            )
        return told

    def _removals(self, number: int, choice: Choice) -> list[Removal]:
        """Every fact if the choice is to be explained, and in any case those that are new."""
        history = self._histories[number]
        facts = facts_in([*choice.probe.scene.edges.values()], self._substitutes)
        ages = [history.steps - history.first_seen.setdefault(f, history.steps) for f in facts]
        new = (fact for fact, age in zip(facts, ages, strict=True) if age < _MEMORY_STEPS)
        removals: list[Removal] = [(fact,) for fact in new if self._has_memory]
        if _is_deliberate(choice):
            removals += [(fact,) for fact in facts[:_SINGLY]]
            older = tuple(fact for fact in facts[_SINGLY:] if (fact,) not in removals)
            removals += [older] if older else []
        return list(dict.fromkeys(removals))

    def _test(
        self, tests: Sequence[tuple[int, Removal]], choices: Mapping[int, Choice]
    ) -> dict[tuple[int, Removal], tuple[Tree, np.ndarray]]:
        """For each, the next carry and the log-probabilities [M] of the step's commands."""
        carries, inputs, actions = [], [], []
        for number, removal in tests:
            probe, rows = choices[number].probe, self._substitutes.rows
            carries.append(self._histories[number].carries.get(removal, probe.carry))
            inputs.append(probe.scene.changed(without(probe.scene, removal, rows)))
            actions.append(choices[number].actions)
        results = self._policy.score(carries, inputs, actions, params=self._policy.trained.params)
        return dict(zip(tests, results, strict=True))


def _identity(choice: Choice) -> Hashable:
    arrays = *jax.tree.leaves(choice.probe.inputs), choice.actions, choice.is_same
    return choice.probe.episode.graph, b"".join(array.tobytes() for array in arrays)


def _is_deliberate(choice: Choice) -> bool:
    return choice.probability >= LEAST_PROBABILITY and bool(choice.is_rival.any())


def _shift(choice: Choice, scores: np.ndarray) -> float:
    shift = choice.log_odds(choice.log_probabilities) - choice.log_odds(scores.astype(float))
    return min(shift, _MOST_SHIFT)


def _passes(choice: Choice, scores: np.ndarray) -> bool:
    if not _is_deliberate(choice):
        return False
    lead = choice.log_odds(choice.log_probabilities)
    to_doubt = lead - math.log(1 / LEAST_DOUBT - 1)
    return lead - choice.log_odds(scores) >= max(LEAST_SHIFT, LEAST_SHARE * lead, to_doubt)


def _ranked(passed: list[_Tested], named: Collection[str]) -> list[_Tested]:
    """One fact for each thing, the weightiest first."""
    by_thing: dict[str, _Tested] = {}
    for tested in sorted(passed, key=lambda tested: (bool(tested.fact.attribute), tested.shift)):
        # Taking a thing away takes its state too, so the state is told if it does half as much.
        whole = by_thing.get(tested.fact.thing)
        if not whole or tested.fact.thing in named or 2 * tested.shift >= whole.shift:
            by_thing[tested.fact.thing] = tested
    ranked = sorted(by_thing.values(), key=lambda tested: -tested.shift)
    # A command cannot do without the thing that it names, however it was chosen. So the size of
    # that shift says nothing, and the thing comes after the facts that tell the rivals apart.
    needed = [each for each in ranked if each.fact.thing in named and not each.fact.attribute]
    others = [each for each in ranked if each not in needed]
    # A deletion can unsettle an agent merely by making a scene that the game never shows.
    others = [each for each in others if each.fact.attribute or each.fact.substitute] or others
    others = [each for each in others if each.shift >= LEAST_OF_BEST * others[0].shift]
    most = others[-1].shift if others else math.inf
    return others + [each._replace(shift=min(each.shift, most)) for each in needed]


def _tell(choice: Choice, reasons: list[_Tested]) -> Told:
    explanation, clauses = list[ReasonRecord](), []
    for fact, shift, scores in reasons:
        triple, clause = worded(fact, choice.probe.episode.graph)
        clauses.append(clause)
        explanation.append(
            {
                "triple": list(triple),
                "sentence": f"{clause[0].upper()}{clause[1:]}.",
                "weight": shift,
                "rival": choice.rival(scores),
                "probability_without": min(float(np.exp(scores[choice.is_same]).sum()), 1.0),
            }
        )
    chance = percent(choice.probability)
    if explanation:
        after, rival = percent(explanation[0]["probability_without"]), explanation[0]["rival"]
        gain = percent(float(np.exp(reasons[0].log_probabilities[choice.is_rival].max())))
        test = f'{supposed(reasons[0].fact)} {after}, and "{rival}" {gain}'
        line = f"{listed(clauses, ', and ')} ({chance}; {test})."
    elif choice.probability < LEAST_PROBABILITY:
        line = f"I was trying things at random ({chance})."
    elif choice.probability < _ALWAYS:
        rival = (
            f'"{choice.rival(choice.log_probabilities)}"' if choice.is_rival.any() else "another"
        )
        line = f"no one fact decided it ({chance}); I might have played {rival}."
    else:
        line = f"no one fact decided it; I always do this at this point ({chance})."
    return explanation, line
