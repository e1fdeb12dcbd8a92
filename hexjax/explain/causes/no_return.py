"""The point of no return, as far as a walkthrough can show it."""

import itertools
from typing import NamedTuple

from hexjax.explain.causes.edits import Playthrough
from hexjax.explain.causes.minimal import first_line
from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.causes.symptoms import has_failed
from hexjax.games import Outcome
from runjax import UserError

_LOST_STEPS = 8  # commands of the walkthrough that may fail in a row, as what is done already does


class LastWinnable(NamedTuple):
    step: int
    """The last before which the walkthrough's score can still be had."""
    joins_at: int
    """The step of the walkthrough that is played from."""
    score: int


def last_winnable(replayer: Replayer, played: Playthrough) -> LastWinnable:
    """Tries the walkthrough from each of its steps in the player's room, with its own luck."""
    game = replayer.game
    if not (commands := game.walkthrough()):
        raise UserError(f"there is no walkthrough of {game.name}; leave out --point-of-no-return")
    (frames,) = replayer.run([replayer.play_through(game.default_seed, commands)])
    solution = Playthrough.of(commands, frames)
    rooms = replayer.run([_room(replayer, frame) for frame in solution.frames[:-1]])
    hopeless = set()
    for step, frame in reversed([*enumerate(played.frames)]):
        if frame.ending or frame.world in hopeless:
            continue
        (room,) = replayer.run([_room(replayer, frame)])
        joins = [index for index, other in enumerate(rooms) if other == room]
        reached = replayer.run([_reaches_end(replayer, solution, frame, at) for at in joins])
        if any(reached):
            return LastWinnable(step, max(itertools.compress(joins, reached)), solution.end.score)
        hopeless.add(frame.world)
    return LastWinnable(-1, 0, solution.end.score)


def _room(replayer: Replayer, frame: Outcome) -> Plan[str]:
    return first_line((yield from replayer.play(frame, "look")).text)


def _reaches_end(
    replayer: Replayer, solution: Playthrough, frame: Outcome, start: int
) -> Plan[bool]:
    lost = 0
    for index in range(start, len(solution.failed)):
        command = solution.commands[index]
        before, frame = frame, (yield from replayer.play(frame, command, solution.frames[index]))
        is_same = first_line(frame.text) == first_line(solution.frames[index + 1].text)
        lost = 0 if is_same else lost + has_failed(command, before, frame)
        if frame.ending or lost > _LOST_STEPS:
            break
    return frame.score >= solution.end.score and frame.ending == solution.end.ending
