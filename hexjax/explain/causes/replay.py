"""Replays of any game, side by side. A plan yields the commands that it wants tried."""

import dataclasses
import functools
import itertools
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from hexjax.explain.causes.symptoms import Turn
from hexjax.games import Observation, Outcome, Playable
from hexjax.games.memo import Memo
from hexjax.games.plans import answer_lists, run_together
from hexjax.games.records import CRASHED, HUNG, Deeds

_CACHED = 4000  # outcomes


class Trial(NamedTuple):
    origin: Outcome
    command: str
    luck: Outcome
    """The command gets the random numbers that it would have got there."""


Result = TypeVar("Result")
Plan = Generator[Sequence[Trial], list[Outcome], Result]


@dataclasses.dataclass
class Budget:
    left: int
    """Commands, and not seconds, so that a result is the same on any machine."""

    def limit(self, plan: Plan[Result]) -> Plan[Result | None]:
        """The plan, with None for its result if the commands run out."""
        return (yield from self.join([plan]))[0]

    def join(self, plans: Sequence[Plan[Result]]) -> Plan[list[Result | None]]:
        """Likewise, several side by side."""
        results: dict[Plan[Result], Result | None] = dict.fromkeys(plans)
        answers: dict[Plan[Result], Any] = dict.fromkeys(plans)
        while True:
            requests = {}
            for plan, sent in answers.items():
                try:
                    requests[plan] = plan.send(sent)
                except StopIteration as end:
                    results[plan] = end.value
            if not requests or self.left <= 0:
                return [*results.values()]
            self.left -= len(trials := [*itertools.chain(*requests.values())])
            outcomes = iter((yield trials))
            answers = {plan: [next(outcomes) for _ in own] for plan, own in requests.items()}


def with_luck(reached: Outcome, luck: Outcome) -> Outcome:
    """Only for a story, since no other game's replies change when a step is drawn again."""
    return reached._replace(state=reached.state.with_rng(luck.state.rng))


class Replayer:
    def __init__(self, game: Playable) -> None:
        self.game, self.idle = game, game.idle
        self.lost = 0
        """How many commands hung or crashed the game."""
        self._openings: Memo[Observation] = Memo(_CACHED)
        self._ledgers: Memo[tuple[Deeds, int]] = Memo(_CACHED)
        self._outcomes: Memo[tuple[Trial, Outcome]] = Memo(_CACHED)

    def run(self, plans: Sequence[Plan[Result]]) -> list[Result]:
        return run_together(plans, functools.partial(answer_lists, self._try))

    def start(self, seed: int) -> Observation:
        if not self._openings.get(seed):
            self._openings[seed] = self.game.start(seed)
        return self._openings.get(seed)

    def opening(self, seed: int) -> Outcome:
        return self.start(seed).outcome

    def play(self, origin: Outcome, command: str, luck: Outcome | None = None) -> Plan[Outcome]:
        """A command that is refused, or that comes after the ending, changes nothing."""
        luck = luck or origin
        # States are opaque, so they go by identity. The entry keeps them, and so their ids, alive.
        key = id(origin.state), command, id(luck.state)
        if not (known := self._outcomes.get(key)):
            (outcome,) = yield [trial := Trial(origin, command, luck)]
            # Another plan may have played the same meanwhile; they share what follows too.
            known = self._outcomes[key] = self._outcomes.peek(key, (trial, outcome))
        return known[1]

    def try_under(self, origin: Outcome, command: str, seeds: Iterable[int]) -> Plan[list[Outcome]]:
        return (yield [Trial(origin, command, self.opening(seed)) for seed in seeds])

    def observe(self, outcome: Outcome) -> Observation:
        return self.game.observe_all([outcome])[0]

    def repeated(self, turns: Iterable[Turn]) -> int:
        """How much of an episode's score was paid a second time for the same deed."""
        ledger: tuple[Deeds, int] = (), 0
        for turn in (turn for turn in turns if turn.gain > 0):
            if not self._ledgers.get(key := (ledger, turn.before.world, turn.command, turn.gain)):
                seen = self.observe(turn.before)
                seen = dataclasses.replace(seen, deeds=ledger[0], repeated=ledger[1])
                (seen,) = self.game.step_all([seen], [turn.command])
                self._ledgers[key] = seen.deeds, seen.repeated
            ledger = self._ledgers.get(key)
        return ledger[1]

    def _try(self, trials: list[Trial]) -> list[Outcome]:
        outcomes = self.game.try_all(*zip(*trials, strict=True))
        self.lost += sum(outcome.error in (HUNG, CRASHED) for outcome in outcomes)
        return outcomes
