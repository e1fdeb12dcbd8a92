"""Quick replays: commands without `look` and `inventory`, under any state of the RNG."""

import itertools
from typing import NamedTuple

from hexjax.games.commands import tidy
from hexjax.games.game import Game, Observation
from hexjax.games.memo import Memo
from hexjax.games.records import Ending, Outcome, Plan, State
from hexjax.games.valid_actions import Action

_CACHED_FRAMES = 4000


class Frame(NamedTuple):
    """The game after some commands."""

    number: int
    """Stands for those commands in the cache."""
    text: str
    score: int
    ending: Ending | None
    world: int
    state: State


class Replayer:
    """Its methods are plans, so that the trials of many episodes share the game's workers."""

    def __init__(self, game: Game) -> None:
        self.game, self.run = game, game.run
        self._frames: Memo[Frame] = Memo(_CACHED_FRAMES)
        self.idle = "look" if game.story.is_zil else "wait"
        """Passes one turn. Infocom's `wait` takes three, and in some other games `look` is free."""
        self._numbers = itertools.count()

    def opening(self, seed: int) -> Frame:
        """The first frame under an emulator seed. It runs at once, and is not a plan."""
        if (frame := self._frames.get(seed)) is None:
            seen = self.game.start(seed)
            frame = Frame(next(self._numbers), seen.text, seen.score, None, seen.world, seen.state)
            self._frames[seed] = frame
        return frame

    def play(self, frame: Frame, command: str, rng_from: Frame | None = None) -> Plan[Frame]:
        """The next frame, with the RNG as it stands in `rng_from`. A refused command is lost."""
        state = frame.state.with_rng((rng_from or frame).state.rng)
        key = frame.number, command, state.rng
        if known := self._frames.get(key):
            return known
        if frame.ending:
            return frame._replace(text="")
        outcome = yield from self.game._play(state, frame.score, tidy(command))
        if outcome.state is None:
            return frame._replace(text=outcome.text)
        # Another plan may have played the same meanwhile; they share what follows too.
        following = self._frames.get(key) or Frame(next(self._numbers), *outcome[:4], outcome.state)
        self._frames[key] = following
        return following

    def valid_commands(self, frame: Frame) -> Plan[list[str]]:
        seen = yield from self.observe(None, Outcome(*frame[1:]))
        return [action.command for action in (yield from self.valid_actions(seen))]

    def observe(self, command: str | None, outcome: Outcome) -> Plan[Observation]:
        """What a player sees after a command whose state was kept."""
        return self.game._observe(command, outcome)

    def valid_actions(self, seen: Observation) -> Plan[list[Action]]:
        """The cached list as it is. Only `Game.valid_actions` adds what has been proven since."""
        found = yield from self.game._search(self.game._cache_key(seen), seen)
        return [Action.of(self.game.info, candidate) for candidate in found.candidates]
