"""What decides each kind of command, over many episodes."""

import collections
import dataclasses
import re
from collections.abc import Iterable

from hexjax.explain.english import percent
from hexjax.explain.records import EpisodeRecord, StepRecord, said
from hexjax.knowledge.facts import PLAYER

SURE = 0.9  # the probability of a command that is always played
_VERBS, _REASONS, _LEAST_SHARE = 12, 3, 0.05  # that are shown


def is_rote(step: StepRecord) -> bool:
    """The agent was sure, and nothing but the room or its last command made it so."""
    reasons = (reason["triple"][:2] for reason in step.get("explanation", ()))
    is_sure = "because" in step and step.get("probability", 0) >= SURE
    return is_sure and all(reason == [PLAYER, "in"] for reason in reasons)


def _with(word: str, names: Iterable[str], sentence: str) -> str:
    for name in names:
        sentence = re.sub(rf"[Tt]he {re.escape(name)}\b", word, sentence)
    return sentence


@dataclasses.dataclass
class Habits:
    reasons: dict[str, collections.Counter[str]] = dataclasses.field(default_factory=dict)
    """By verb, how often each reason came first. X stands for a thing that the command names."""
    rote_steps: int = 0
    _general: dict[str, str] = dataclasses.field(default_factory=dict)
    """Each reason with "something" for its other things, under which rare ones are counted."""

    def add(self, episode: EpisodeRecord) -> None:
        for step in (step for step in episode["steps"] if "because" in step):
            verb, _, rest = said(step).partition(" ")
            sentence = "no reason"
            for first in step.get("explanation", [])[:1]:
                names = first["triple"][::2]
                sentence = _with("X", filter(rest.startswith, names), first["sentence"].rstrip("."))
                self._general[sentence] = _with("something", names, sentence)
            self.reasons.setdefault(verb, collections.Counter())[sentence] += 1
            self.rote_steps += is_rote(step)

    def rows(self) -> list[tuple[str, str]]:
        """For the commonest verbs that have any, their commonest reasons as a line."""
        rows = []
        for verb, own in sorted(self.reasons.items(), key=lambda pair: -pair[1].total()):
            merged = collections.Counter[str]()
            for reason, n in own.items():
                is_rare = n < _LEAST_SHARE * own.total()
                merged[self._general.get(reason, reason) if is_rare else reason] += n
            shares = {reason: n / own.total() for reason, n in merged.most_common(_REASONS)}
            shown = {reason: share for reason, share in shares.items() if share >= _LEAST_SHARE}
            if shown.keys() - {"no reason"} and not all(r.startswith("I am ") for r in shown):
                line = "; ".join(f"{reason} ({percent(share)})" for reason, share in shown.items())
                rows.append((verb, f"{line}, of {own.total():,}"))
        return rows[:_VERBS]

    @property
    def route(self) -> str:
        """A sentence if most steps are by rote, and otherwise nothing."""
        steps = sum(own.total() for own in self.reasons.values())
        return (2 * self.rote_steps > steps) * (
            f"This agent follows a memorised route: at {self.rote_steps:,} of {steps:,} steps it "
            "was sure, and no fact mattered but where it was or what it had just done."
        )
