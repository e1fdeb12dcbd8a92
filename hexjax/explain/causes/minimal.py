"""Testing a claimed dependency in the game itself: without these steps, is the goal still met?

Each replayed command gets the random numbers that it had in the episode, so that leaving out a
step does not change the luck of those after it.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

from hexjax.explain.causes.edits import Script
from hexjax.explain.causes.replay import Plan, Replayer, Trial, with_luck
from hexjax.explain.causes.symptoms import first_line
from hexjax.explain.trajectories import Step, Trajectory
from hexjax.games import Outcome, Playable
from hexjax.games.commands import SLOT
from hexjax.knowledge.rules import DARKNESS, is_dark, room_of
from runjax import UserError

_NUMBER = re.compile(r"\d+")  # an ending counts the turns, of which a replay has fewer


class FirstEffect(NamedTuple):
    """Where the lack of a step is first felt."""

    step: int
    reply: str
    """What the game then says instead."""


@dataclasses.dataclass(frozen=True)
class Minimal:
    """Steps that still meet a goal, none of which can be left out, nor any detour among them."""

    goal: int
    causes: dict[int, FirstEffect]
    """The steps that did something to the world, and the moves that had to go the way they did."""
    route: tuple[int, ...]
    """The other moves, and the steps that only passed the time."""


def minimal_steps(game: Playable, trajectory: Trajectory, goal: int) -> Minimal:
    """What the step `goal`, which changed the score or ended the game, needed before it."""
    recording = _recorded(game, trajectory, goal)
    return recording.replayer.run([recording.minimal(goal)])[0]


def is_needed(game: Playable, trajectory: Trajectory, steps: Collection[int], goal: int) -> bool:
    """Whether `goal` is lost when the episode is replayed without `steps`."""
    recording = _recorded(game, trajectory, goal)
    if not all(0 <= index < goal for index in steps):
        raise UserError(f"the steps to leave out must come before step {goal}")
    kept = [index for index in range(goal + 1) if index not in steps]
    return not recording.replayer.run([recording.meets(recording.frames[0], kept)])[0]


def _recorded(game: Playable, trajectory: Trajectory, goal: int) -> "Recording":
    if not trajectory.step(goal).kind:
        raise UserError(f"step {goal} is no goal: it neither changed the score nor ended the game")
    replayer = Replayer(game)
    return replayer.run([Recording.record(replayer, trajectory)])[0]


@dataclasses.dataclass(frozen=True)
class Recording:
    """An episode with the game saved before each step. Its methods are plans for the replayer."""

    replayer: Replayer
    trajectory: Trajectory
    frames: Sequence[Outcome]
    protected: frozenset[int] = frozenset()
    """Steps that are never left out."""
    keeps_score: bool = False
    """Whether every step must earn what it did, and not only the goal."""
    _ways: dict[int, list[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def record(cls, replayer: Replayer, trajectory: Trajectory) -> Plan[Self]:
        steps, frames = trajectory.steps, [replayer.opening(trajectory.emulator_seed)]
        for step in steps:
            if step.index in trajectory.luck:
                frames[-1] = with_luck(frames[-1], replayer.opening(trajectory.luck[step.index]))
            frames.append(frame := (yield from replayer.play(frames[-1], step.command)))
            if frame.score != step.score or bool(frame.ending) != step.is_ending:
                raise UserError(
                    f"step {step.index} ({step.command!r}) goes otherwise in this game than "
                    "in the trajectories; run `hexjax evaluate` again"
                )
        if ending := frames[-1].ending:  # older files call every ending but a win a death
            last = dataclasses.replace(steps[-1], kind=ending)
            trajectory = dataclasses.replace(trajectory, steps=(*steps[:-1], last))
        return cls(replayer, trajectory, frames)

    @property
    def steps(self) -> Sequence[Step]:
        return self.trajectory.steps

    @property
    def max_score(self) -> int:
        return self.replayer.start(self.trajectory.emulator_seed).max_score

    @functools.cached_property
    def script(self) -> Script:
        """All that was typed, to be played under edits."""
        told = self.trajectory
        typed = [*(step.command for step in self.steps), *told.unplayed]
        luck = self.frames[:-1] if told.luck else ()
        return Script(self.replayer, self.frames[0], typed, told.blanks, luck)

    def minimal(self, goal: int) -> Plan[Minimal]:
        return self._minimal_of([*range(goal + 1)])

    def minimal_for_all(self, goal: int) -> Plan[Minimal]:
        """What all the changes of the score up to `goal` needed together. They count as route."""
        scoring = frozenset(step.index for step in self.steps[:goal] if step.kind)
        whole = dataclasses.replace(self, protected=scoring, keeps_score=True)
        order = yield from whole._shortest([*range(goal + 1)])
        for index in [index for index in order[:-1] if not self.steps[index].is_move]:
            while direct := whole._without_round_trip(order, index):
                if not (yield from whole.meets(self.frames[0], direct)):
                    break
                order = direct
        return (yield from whole._minimal_of(order))

    def needs_its_room(self, index: int) -> Plan[bool]:
        """Whether the step would have gone otherwise before the move that led to its room."""
        step = self.steps[index]
        moves = [move.index for move in self.steps[:index] if move.room != move.next_room]
        if not moves:
            return True
        earlier = yield from self._play(self.frames[moves[-1]], index)
        return first_line(earlier.text) != first_line(step.text)

    def _without_round_trip(self, order: list[int], index: int) -> list[int] | None:
        """Without the moves of the shortest walk that leaves a room before a step and returns."""
        place, steps = order.index(index), [self.steps[each] for each in order]
        trips = (
            range(start, end)
            for start in range(place)
            if steps[start].is_move
            for end in range(place + 1, len(order))
            if steps[start].room == steps[end].room
        )
        moves = {order[at] for at in min(trips, key=len, default=()) if steps[at].is_move}
        is_free = moves and not moves & self.protected
        return [each for each in order if each not in moves] if is_free else None

    def _shortest(self, order: list[int]) -> Plan[list[int]]:
        while len(shorter := (yield from self._shorten(order))) < len(order):
            order = shorter
        return order

    def _minimal_of(self, order: list[int]) -> Plan[Minimal]:
        order = yield from self._shortest(order)
        frames = yield from self._frames_along(order)
        causes = {}
        for place, index in enumerate(order[:-1]):
            for command in (yield from self._stand_ins(index)):
                other = yield from self.replayer.play(frames[place], command, self.frames[index])
                later = order[place + 1 :]
                if not (yield from self.meets(other, later)):
                    causes[index] = yield from self._need(other, later, frames[place + 2 :])
                    break
        route = tuple(index for index in order[:-1] if index not in causes)
        return Minimal(order[-1], causes, route)

    def _stand_ins(self, index: int) -> Plan[list[str]]:
        """What would do as well as a step that was mere route: a wait, or any other way there."""
        step = self.steps[index]
        if index in self.protected or (step.is_move and self.keeps_score):
            return []
        if not step.is_move:
            return [self.replayer.idle]
        if index not in self._ways:
            is_uneventful = not step.reward and _names(first_line(step.text), (step.next_room,))
            is_plain = is_uneventful or step.next_room == step.room  # as nearly all moves are
            self._ways[index] = [] if is_plain else (yield from self._other_ways(step))
        return self._ways[index]

    def _other_ways(self, move: Step) -> Plan[list[str]]:
        """Commands that go otherwise than a move, and yet arrive where it did."""
        replayer, (before, after) = self.replayer, self.frames[move.index : move.index + 2]
        bare = [template for template in replayer.game.templates if SLOT not in template]
        ways = []
        for way, reached in zip(
            bare, (yield [Trial(before, w, before) for w in bare]), strict=True
        ):
            if reached.text != after.text and _names(reached.text, (move.next_room,)):
                one, other = yield [Trial(each, "look", after) for each in (reached, after)]
                ways += [way] * (one.text == other.text)  # rooms may share a title
        return ways

    def _shorten(self, order: list[int]) -> Plan[list[int]]:
        """One pass from the goal backwards, so that a step is tried after those that need it."""
        frames = yield from self._frames_along(order)
        place, kept = len(order) - 1, order[-1:]
        while place > 0:
            goes_on = any(self.steps[index].is_move for index in kept)
            for earlier in self._shortcuts(order, frames, place, goes_on):
                if (yield from self.meets(frames[earlier], kept)):
                    place = earlier
                    break
            else:
                place -= 1
                kept.insert(0, order[place])
        return kept

    def _shortcuts(
        self, order: list[int], frames: list[Outcome], place: int, goes_on: bool
    ) -> Iterator[int]:
        """The earlier places to skip from: in the same room, if the player `goes_on` from there."""
        room, worlds = self.steps[order[place]].room, set()
        first = max((at + 1 for at in range(place) if order[at] in self.protected), default=0)
        for earlier in range(first, place - 1):
            if self.steps[order[earlier]].room == room and frames[earlier].world not in worlds:
                worlds.add(frames[earlier].world)
                yield earlier
        previous = self.steps[order[place - 1]]
        if first < place and (previous.room == room or not (previous.is_move and goes_on)):
            yield place - 1

    def meets(self, start: Outcome, order: Sequence[int]) -> Plan[bool]:
        """Whether the last of `order` has its reward or ending, by the same deed, from `start`."""
        goal = order[-1]
        if not (frame := (yield from self._arrival(start, order))):
            return False
        after = yield from self._play(frame, goal)
        wanted = self.steps[goal].reward, self.frames[goal + 1].ending
        if (after.score - frame.score, after.ending) != wanted:
            return False
        # Many games pay the same for every new room, so the reward alone proves little.
        replies = {_NUMBER.sub("", each.text) for each in (after, self.frames[goal + 1])}
        is_same = len(replies) == 1 and not self.steps[goal].is_move
        return is_same or (yield from self._is_where(frame, goal))

    def _arrival(self, frame: Outcome, order: Sequence[int]) -> Plan[Outcome | None]:
        """The game before the last of `order`, unless the player dies or strays on the way."""
        for step in (self.steps[index] for index in order[:-1]):
            before, frame = frame, (yield from self._play(frame, step.index))
            is_unpaid = self.keeps_score and frame.score - before.score != step.reward
            if frame.ending or is_unpaid or _strays(step, frame.text):
                return None
        return None if frame.ending else frame

    def _is_where(self, frame: Outcome, index: int) -> Plan[bool]:
        """Whether `frame` is in the room where the step was played, as far as can be seen."""
        look = yield from self.replayer.play(frame, "look")
        rooms = {room_of(text)[0] for text in (look.text, self.steps[index].look)}
        return len(rooms) == 1 or DARKNESS in rooms or None in rooms

    def _need(
        self, frame: Outcome, order: list[int], wanted: Sequence[Outcome]
    ) -> Plan[FirstEffect]:
        for index, usual in zip(order, wanted, strict=True):
            frame = yield from self._play(frame, index)
            is_unpaid = self.keeps_score and frame.score != usual.score
            is_echo = frame.text.endswith(usual.text)  # as after "(first taking the lamp)"
            if is_unpaid or not (is_echo or first_line(frame.text) == first_line(usual.text)):
                break
        return FirstEffect(index, frame.text)

    def _frames_along(self, order: list[int]) -> Plan[list[Outcome]]:
        """Before each step of `order`, and after the last."""
        frames = [self.frames[0]]
        for place, index in enumerate(order):
            if place == index:  # nothing has been left out yet
                frames.append(self.frames[index + 1])
            else:
                frames.append((yield from self._play(frames[-1], index)))
        return frames

    def _play(self, frame: Outcome, index: int) -> Plan[Outcome]:
        return self.replayer.play(frame, self.steps[index].command, self.frames[index])


def _strays(step: Step, reply: str) -> bool:
    """Whether a move that once named the room it reached now fails to. The dark hides all names."""
    if not step.is_move or step.next_room in (step.room, DARKNESS):
        return False
    rooms = (step.next_room, DARKNESS)
    return _names(step.text, rooms[:1]) and not _names(reply, rooms)


@functools.lru_cache(4096)
def _names(reply: str, rooms: tuple[str, ...]) -> bool:
    lines = [line.strip("<>*[] ") for line in reply.lower().split("\n")]
    is_unlit = DARKNESS in rooms and any(map(is_dark, lines))
    return is_unlit or any(line.startswith(rooms) for line in lines)
