"""The last chance to avoid a death or a loss of points."""

from typing import NamedTuple

from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.causes.symptoms import WAYS, has_failed
from hexjax.games import Outcome
from hexjax.games.records import LOSSES

LOOKBACK = 30  # steps before the harm
MARGIN = 5  # turns after it, so that putting it off is no escape
_OTHER_LUCK = (0x1F3D5B79, 0x2468ACE1, 0x5EED1234, 0x7654321F)  # seeds


class Escape(NamedTuple):
    step: int
    command: str
    reply: str


def last_escape(
    recording: Recording, goal: int, waits_from: int | None = None
) -> Plan[Escape | None]:
    """The latest step at which another command, and then standing still, avoids the harm.

    Args:
        waits_from: for a harm that a clock brought. Only the steps before it are tried.
    """
    last = goal if waits_from is None else waits_from - 1
    for index in range(last, max(last - LOOKBACK, -1), -1):
        step, before = recording.steps[index], recording.frames[index]
        turns = goal - index + MARGIN
        # The agent's own runners-up come first, and commands that do nothing come last.
        escape = yield from _first_safe(recording, index, step.alternatives, turns, must_act=True)
        if not escape:
            valid = recording.replayer.valid_commands(before)
            others = (*valid, recording.replayer.idle)
            escape = yield from _first_safe(recording, index, others, turns, must_act=False)
        if escape:
            return escape
    return None


def _first_safe(
    recording: Recording, index: int, commands: tuple[str, ...], turns: int, must_act: bool
) -> Plan[Escape | None]:
    before = recording.frames[index]
    for command in commands:
        after = yield from recording.replayer.play(before, command)
        if command == recording.steps[index].command or (must_act and after.world == before.world):
            continue
        if after.text and (yield from is_safe(recording.replayer, after, before.score, turns)):
            return Escape(index, command, after.text)
    return None


def is_safe(replayer: Replayer, start: Outcome, score: int, turns: int) -> Plan[bool]:
    """Whether the player can stand still for `turns` and keep `score`, and is in no trap."""
    frame = start
    for _ in range(turns):
        if frame.ending or frame.score < score:
            break
        frame = yield from replayer.play(frame, replayer.idle)
    if frame.ending in LOSSES or frame.score < score:
        return False
    return bool(frame.ending) or not (yield from _is_trapped(replayer, start))


def _is_trapped(replayer: Replayer, frame: Outcome) -> Plan[bool]:
    """Whether some way out may kill and none is safe, as in the dark among grues."""
    lucks, may_kill = [frame, *map(replayer.opening, _OTHER_LUCK)], False
    for way in WAYS:
        for luck in lucks:
            after = yield from replayer.play(frame, way, luck)
            may_kill |= after.ending in LOSSES
            if has_failed(way, frame, after):
                break
        else:
            return False
    return may_kill
