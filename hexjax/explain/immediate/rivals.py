"""A drawn command among the likeliest others: which mean the same, and how each is best said."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from hexjax.envs.environments import Episode
from hexjax.explain.immediate.facts import things_in
from hexjax.games import Thing
from hexjax.games.commands import refusal
from hexjax.games.records import Outcome, Plan, Try
from hexjax.models.decoder import IMPOSSIBLE


@dataclasses.dataclass(frozen=True)
class Choice:
    """M counts the command that was drawn, which comes first, and then the likeliest ones."""

    ids: np.ndarray  # [M, 3]
    log_probabilities: np.ndarray  # [M]
    wordings: list[str]
    """With things called by their nouns: "ring bell", where the agent said "ring great"."""
    is_same: np.ndarray  # [M] whether it has the drawn command's effect in the game
    is_rival: np.ndarray  # [M] whether it has another; a repeated command is neither
    named: frozenset[str]
    """The things that the drawn command names."""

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


def find_rivals(
    episode: Episode, commands: Sequence[str], ids: np.ndarray, log_probabilities: np.ndarray
) -> Plan[Choice]:
    """Plays each of `commands` in the game, to tell the rivals of the first from its synonyms."""
    seen, known = episode.observation, things_in(episode.graph.edges)
    options = {command: _namings(command, seen.things, known) for command in commands}
    outcomes = dict.fromkeys([*commands, *itertools.chain(*options.values())], Outcome(""))
    tried = list(itertools.filterfalse(refusal, outcomes))
    outcomes |= zip(tried, (yield Try(seen.state, seen.score, tried)), strict=True)
    wordings = [
        next((other for other in options[c] if outcomes[other] == outcomes[c]), c) for c in commands
    ]
    rows = list(map(tuple, ids.tolist()))
    is_first = [rows.index(row) == at for at, row in enumerate(rows)]
    counts = (log_probabilities > IMPOSSIBLE) & is_first
    is_same = np.array([_are_alike(outcomes[c], outcomes[commands[0]]) for c in commands])
    named = options[commands[0]].get(wordings[0], ())
    return Choice(
        ids,
        log_probabilities.astype(float),
        wordings,
        counts & is_same,
        counts & ~is_same,
        frozenset(named),
    )


def _are_alike(one: Outcome, other: Outcome) -> bool:
    """A reply may begin by saying which thing was meant."""
    is_echo = one.text.endswith(other.text) or other.text.endswith(one.text)
    return one.world == other.world and is_echo


def _namings(
    command: str, things: Sequence[Thing], known: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Each way to call the things that the command's words may mean, with those things' names."""
    verb, *words = command.split() or [""]
    meanings = [
        [
            (thing.word if thing.name.endswith(thing.word) else thing.name, thing.name)
            for thing in things
            if word in thing.name.split() and word != "of"
        ]
        or [(name.split()[-1], "") for name in known if word in name.split()[:-1] and word != "of"]
        or [(word, "")]
        for word in words
    ]
    return {
        " ".join([verb, *(word for word, _ in meant)]): tuple(name for _, name in meant if name)
        for meant in itertools.product(*meanings)
    }
