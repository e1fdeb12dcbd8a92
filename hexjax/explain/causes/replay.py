"""Replays of any game, side by side. A plan yields the commands that it wants tried."""

import dataclasses
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from hexjax.explain.plans import run_together
from hexjax.games import Observation, Outcome, Playable
from hexjax.games.memo import Memo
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
        try:
            request = next(plan)
            while self.left > 0:
                self.left -= len(request)
                request = plan.send((yield request))
        except StopIteration as end:
            return end.value
        return None


Reached = TypeVar("Reached", Outcome, Observation)


def with_luck(reached: Reached, luck: Outcome) -> Reached:
    """Only for a story, since no other game's replies change when a step is drawn again."""
    state = reached.state.with_rng(luck.state.rng)
    if isinstance(reached, Outcome):
        return reached._replace(state=state)
    return dataclasses.replace(reached, state=state)


class Replayer:
    def __init__(self, game: Playable) -> None:
        self.game, self.idle = game, game.idle
        self.lost = 0
        """How many commands hung or crashed the game."""
        self._openings: Memo[Observation] = Memo(_CACHED)
        self._outcomes: Memo[tuple[Trial, Outcome]] = Memo(_CACHED)

    def run(self, plans: Sequence[Plan[Result]]) -> list[Result]:
        return run_together(plans, self._try)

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

    def play_through(
        self, seed: int, commands: Sequence[str], luck: Mapping[int, int]
    ) -> Plan[list[Outcome]]:
        """The opening, and the game after each command until it ends. `luck` has seeds by step."""
        frames = [self.opening(seed)]
        for step, command in enumerate(commands):
            if frames[-1].ending:
                break
            if step in luck:
                frames[-1] = with_luck(frames[-1], self.opening(luck[step]))
            frames.append((yield from self.play(frames[-1], command)))
        return frames

    def try_under(self, origin: Outcome, command: str, seeds: Iterable[int]) -> Plan[list[Outcome]]:
        return (yield [Trial(origin, command, self.opening(seed)) for seed in seeds])

    def try_each(self, origin: Outcome, commands: Sequence[str]) -> Plan[list[Outcome]]:
        return (yield [Trial(origin, command, origin) for command in commands])

    def observe(self, outcome: Outcome) -> Observation:
        return self.game.observe_all([outcome])[0]

    def repeated(self, turns: Iterable[tuple[Outcome, str, Outcome]]) -> int:
        """How much of an episode's score was paid a second time for the same deed."""
        deeds: Deeds = ()
        repeated = 0
        for before, command, after in turns:
            if after.score > before.score:
                seen = dataclasses.replace(self.observe(before), deeds=deeds, repeated=repeated)
                (seen,) = self.game.step_all([seen], [command])
                deeds, repeated = seen.deeds, seen.repeated
        return repeated

    def _try(self, trials: list[Trial]) -> list[Outcome]:
        outcomes = self.game.try_all(*zip(*trials, strict=True))
        self.lost += sum(outcome.error in (HUNG, CRASHED) for outcome in outcomes)
        return outcomes
