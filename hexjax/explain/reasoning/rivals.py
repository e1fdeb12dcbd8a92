"""A drawn command among the likeliest others: which mean the same, and how each is best said."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from hexjax.explain.causes.replay import Plan, Trial
from hexjax.explain.reasoning.facts import things_in
from hexjax.explain.reasoning.policy import Decision
from hexjax.explain.reasoning.probing import Probe
from hexjax.games import Outcome, Thing
from hexjax.models.decoder import IMPOSSIBLE


@dataclasses.dataclass(frozen=True)
class Choice:
    """M counts the command that was drawn, which comes first, and then the likeliest ones."""

    probe: Probe
    actions: np.ndarray  # [M, 3]
    log_probabilities: np.ndarray  # [M]
    wordings: list[str]
    """With things called by their nouns: "ring bell", where the agent said "ring great"."""
    is_same: np.ndarray  # [M] whether it has the drawn command's effect in the game
    is_rival: np.ndarray  # [M] whether it has another; a repeated command is neither

    @property
    def named(self) -> set[str]:
        """The things that the drawn command names."""
        (template, *words), scene = self.actions[0].tolist(), self.probe.scene
        said = set(words[: self.probe.envs.spec.slots[template]])
        return {name for name in scene.names if said & set(scene.row(name).words.tolist())}

    @property
    def probability(self) -> float:
        """Of doing what was done, in any words."""
        return min(float(np.exp(self.log_probabilities[self.is_same]).sum()), 1.0)

    def log_odds(self, log_probabilities: np.ndarray) -> float:
        """Of doing what was done and not what a rival does, by `log_probabilities` [M]."""
        same, rivals = log_probabilities[self.is_same], log_probabilities[self.is_rival]
        return float(np.logaddexp.reduce(same) - np.logaddexp.reduce(rivals))

    def rival(self, log_probabilities: np.ndarray) -> str:
        """The likeliest one, by `log_probabilities` [M]."""
        return self.wordings[np.argmax(np.where(self.is_rival, log_probabilities, -np.inf))]


def find_rivals(probe: Probe, decision: Decision) -> Plan[Choice]:
    """Plays each of the agent's options in the game, to tell rivals from synonyms."""
    seen, commands, known = (
        probe.episode.observation,
        probe.options,
        things_in(probe.episode.graph.edges),
    )
    namings = {command: _namings(command, seen.things, known) for command in commands}
    tried, here = dict.fromkeys([*commands, *itertools.chain(*namings.values())]), seen.outcome
    outcomes = dict(zip(tried, (yield [Trial(here, each, here) for each in tried]), strict=True))
    effects = {command: (each.text, each.world, each.error) for command, each in outcomes.items()}
    wordings = [next((n for n in namings[c] if effects[n] == effects[c]), c) for c in commands]
    actions, scores = np.asarray(decision.actions), np.asarray(decision.log_probabilities, float)
    rows = actions.tolist()
    counts = (scores > IMPOSSIBLE) & [rows.index(row) == at for at, row in enumerate(rows)]
    is_same = np.array([_are_alike(outcomes[c], outcomes[commands[0]]) for c in commands])
    return Choice(probe, actions, scores, wordings, counts & is_same, counts & ~is_same)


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
