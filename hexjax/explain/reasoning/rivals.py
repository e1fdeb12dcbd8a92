"""A drawn command among the likeliest others: which mean the same, and how each is best said."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexjax.explain.causes.replay import Plan, Trial
from hexjax.explain.reasoning.facts import things_in
from hexjax.explain.reasoning.policy import Decision, padded
from hexjax.explain.reasoning.probing import Probe
from hexjax.games import Outcome, Thing
from hexjax.games.commands import with_whole_verb

_LEAST_TRIED = 0.005  # a less likely command is taken to differ, untried


class Rival(NamedTuple):
    command: str = ""
    probability: float = 0.0
    likeness: int = 0
    """How many of its template and two words are those of the command that was drawn."""


@dataclasses.dataclass(frozen=True)
class Choice:
    """M counts the command that was drawn, which comes first, and then the likeliest ones."""

    probe: Probe
    actions: np.ndarray  # [M, 3]
    probabilities: np.ndarray  # [M]
    wordings: list[str]
    """With things called by their nouns: "ring bell", where the agent said "ring great"."""
    is_same: np.ndarray  # [M] whether it has the drawn command's effect; False for a repeat

    @functools.cached_property
    def named(self) -> set[str]:
        """The things that the drawn command names."""
        template, *words = self.actions[0].tolist()
        return self.probe.scene.named_by(words[: self.probe.envs.spec.slots[template]])

    @functools.cached_property
    def same_actions(self) -> np.ndarray:
        return padded(self.actions[self.is_same].tolist())

    @functools.cached_property
    def probability(self) -> float:
        """Of doing what was done, in any words."""
        count = (self.same_actions[:, 0] >= 0).sum()
        return min(float(self.probabilities[self.is_same][:count].sum()), 1.0)

    def rival(self, actions: np.ndarray, probabilities: np.ndarray) -> Rival:
        """The first of some likeliest `actions` [M, 3] that does otherwise."""
        known, same, probe = self.actions.tolist(), self.actions[self.is_same].tolist(), self.probe
        for action, chance in zip(actions.tolist(), probabilities.tolist(), strict=True):
            if action not in same and chance > 0:
                said = (
                    self.wordings[known.index(action)] if action in known else probe.spell(action)
                )
                likeness = int((self.actions[0] == action).sum())
                return Rival(with_whole_verb(said, probe.envs.game.templates), chance, likeness)
        return Rival()


def find_rivals(probe: Probe, decision: Decision) -> Plan[Choice]:
    """Plays the agent's options in the game, to tell rivals from synonyms."""
    seen, commands, rows = probe.episode.observation, probe.options, decision.actions.tolist()
    chances = np.exp(np.asarray(decision.log_probabilities, float))
    listed = {action.command for action in probe.episode.valid_actions}  # which all differ
    unsure = [c for c, p in zip(commands, chances, strict=True) if p >= _LEAST_TRIED]
    unsure = [c for c in (commands[0], *unsure) if not listed >= {c, commands[0]}]
    whole = functools.partial(with_whole_verb, templates=probe.envs.game.templates)
    known = things_in(probe.episode.graph.edges) if unsure else []
    namings = {c: _namings(whole(c), seen.things, known) for c in [*unsure, commands[0]] if unsure}
    tried, here = dict.fromkeys([*namings, *itertools.chain(*namings.values())]), seen.outcome
    outcomes = dict(zip(tried, (yield [Trial(here, each, here) for each in tried]), strict=True))
    effects = {command: (each.text, each.world, each.error) for command, each in outcomes.items()}
    wordings = [
        next(
            (n for n in namings.get(c, ()) if effects[n] == effects[c]),
            c if c in namings else whole(c),
        )
        for c in commands
    ]
    is_same = [
        rows.index(rows[at]) == at
        and (c == commands[0] or (c in namings and _are_alike(outcomes[c], outcomes[commands[0]])))
        for at, c in enumerate(commands)
    ]
    return Choice(probe, np.asarray(decision.actions), chances, wordings, np.array(is_same))


def _are_alike(one: Outcome, other: Outcome) -> bool:
    """A reply may begin by saying which thing was meant."""
    is_echo = one.text.endswith(other.text) or other.text.endswith(one.text)
    return one.world == other.world and is_echo


def _namings(command: str, things: Sequence[Thing], known: Sequence[str]) -> list[str]:
    """Each way to call the things that the command's words may mean."""
    verb, *words = command.split() or [""]
    whole = {"of", *(word for name in known if name in command for word in name.split())}

    def nouns(word: str) -> list[str]:
        near = [
            t.word if t.name.endswith(t.word) else t.name for t in things if word in t.name.split()
        ]
        return near or [name.split()[-1] for name in known if word in name.split()[:-1]] or [word]

    meanings = [[word] if word in whole else nouns(word) for word in words]
    return [" ".join([verb, *meant]) for meant in itertools.product(*meanings)]
