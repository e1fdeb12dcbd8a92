"""Replays of any game, side by side.

A search is written as a *plan*: a generator that yields the commands that it wants tried, and is
sent their outcomes. `Replayer.run` gives the game what all its plans want as one batch.
"""

import itertools
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

from hexjax.games import Observation, Outcome, Playable
from hexjax.games.memo import Memo
from hexjax.games.records import CRASHED, HUNG

_CACHED = 4000  # outcomes


class Trial(NamedTuple):
    origin: Outcome
    command: str
    luck: Outcome
    """The command gets the random numbers that it would have got there."""


Result = TypeVar("Result")
Plan = Generator[Sequence[Trial], list[Outcome], Result]


class Replayer:
    def __init__(self, game: Playable) -> None:
        self.game, self.idle = game, game.idle
        self.played = self.lost = 0
        """How many commands were played, and how many hung or crashed the game."""
        self._openings: Memo[Observation] = Memo(_CACHED)
        self._outcomes: Memo[tuple[Trial, Outcome]] = Memo(_CACHED)

    def run(self, plans: Sequence[Plan[Result]]) -> list[Result]:
        """Runs the plans to their ends, a request of each at a time."""
        results: dict[int, Result] = {}
        answers: dict[int, list[Outcome] | None] = dict.fromkeys(range(len(plans)))
        while answers:
            requests = {}
            for index, answer in answers.items():
                try:
                    plan = plans[index]
                    requests[index] = next(plan) if answer is None else plan.send(answer)
                except StopIteration as end:
                    results[index] = end.value
            outcomes = iter(self._try([*itertools.chain(*requests.values())]))
            answers = {at: [next(outcomes) for _ in trials] for at, trials in requests.items()}
        return [results[index] for index in range(len(plans))]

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

    def play_through(self, seed: int, commands: Sequence[str]) -> Plan[list[Outcome]]:
        """The opening, and the game after each command until it ends."""
        frames = [self.opening(seed)]
        for command in commands:
            if not frames[-1].ending:
                frames.append((yield from self.play(frames[-1], command)))
        return frames

    def try_each(self, origin: Outcome, commands: Sequence[str]) -> Plan[list[Outcome]]:
        return (yield [Trial(origin, command, origin) for command in commands])

    def observe(self, outcome: Outcome) -> Observation:
        return self.game.observe_all([outcome])[0]

    def valid_commands(self, outcome: Outcome) -> list[str]:
        (actions,) = self.game.valid_actions_all([self.observe(outcome)])
        return [action.command for action in actions]

    def _try(self, trials: list[Trial]) -> list[Outcome]:
        outcomes = self.game.try_all(*zip(*trials, strict=True)) if trials else []
        self.played += sum(not outcome.error for outcome in outcomes)
        self.lost += sum(outcome.error in (HUNG, CRASHED) for outcome in outcomes)
        return outcomes
