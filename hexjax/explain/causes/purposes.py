"""What each step of an episode was for, in hindsight.

The episode is cut down, by replays, to steps that still earn all its points. A step that stays is
for the first later one that goes otherwise without it, and a move is for the next one that has to
be played where it was. One that is cut may yet have shown a fact that decided one that stays.
"""

import re

from hexjax.explain.causes.minimal import Minimal, Recording
from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.causes.symptoms import first_line
from hexjax.explain.english import count, place, quote
from hexjax.explain.records import EpisodeRecord
from hexjax.explain.trajectories import GAINS, Step, Trajectory
from hexjax.games import Playable
from hexjax.games.commands import direction_of
from hexjax.knowledge.rules import DARKNESS

_WAITING = ("wait", "z")


def purposes(game: Playable, record: EpisodeRecord) -> list[str]:
    """For each step of a line of `trajectories.jsonl`, the words that follow "For:"."""
    replayer = Replayer(game)
    trajectory = Trajectory.of(record, replayer.opening(record["emulator_seed"]).score)
    (recording,) = replayer.run([Recording.record(replayer, trajectory)])
    return replayer.run([find_purposes(recording)])[0]


def find_purposes(recording: Recording) -> Plan[list[str]]:
    steps, lines = recording.trajectory.steps, {}
    last = max((step.index for step in steps if _is_aim(step)), default=-1)
    if last >= 0:
        minimal, aims = (yield from recording.minimal_for_all(last)), set()
        for index in (*minimal.causes, *(at for at in minimal.route if steps[at].kind)):
            if steps[index].is_move or (yield from recording.needs_its_room(index)):
                aims.add(index)
        lines = _lines(steps, minimal, aims)
    needed = [step for step in steps if step.index in lines or _is_aim(step)]
    return [
        _own(step) or lines.get(step.index) or _learning(step, needed) or _nothing(step, last)
        for step in steps
    ]


def _is_aim(step: Step) -> bool:
    return step.kind in GAINS or (step.kind == "ended" and step.reward > 0)


def _learning(step: Step, needed: list[Step]) -> str | None:
    """A replay knows the commands already, so it can do without the steps that taught them."""
    if step.decided_by is None:  # with no reasons to go by, reading a recipe is for learning it
        return "learning the recipe." if any(r == "needs" for _, r, _ in step.effects) else None
    for later in needed:
        if later.index > step.index and later.decided_by in step.effects and not step.is_move:
            fact = re.sub(r"^(?!I\b).", lambda first: first[0].lower(), later.reasons[0])
            return f"learning that {fact.removesuffix('.')}, which decided step {later.index}."
    return None


def _nothing(step: Step, last_goal: int) -> str:
    if step.index > last_goal:
        return "nothing; no points came after it."
    is_detour = step.is_move and step.next_room != step.room
    return f"nothing; no later points needed {'this detour' if is_detour else 'it'}."


def _own(step: Step) -> str | None:
    points = count(abs(step.reward), "point")
    arrival = f", on getting {_reached(step)}" if step.is_move else ""
    gain = f" (+{step.reward})." if step.reward > 0 else "."
    return {
        "victory": f"winning the game{gain}",
        "ended": f"ending the game{gain}",
        "reward": f"{points}{arrival}.",
        "loss": f"losing {points}, as it turned out.",
        "death": "dying, as it turned out.",
        "defeat": "losing the game, as it turned out.",
        None: None,
    }[step.kind]


def _lines(steps: tuple[Step, ...], minimal: Minimal, aims: set[int]) -> dict[int, str]:
    """From the last step back, since a step leads to the reward that its user leads to."""
    lines, action = {}, steps[minimal.goal]
    goals = {minimal.goal: action}
    for index in sorted([*minimal.causes, *minimal.route], reverse=True):
        step, need = steps[index], minimal.causes.get(index)
        user = steps[need.step] if need else action
        goals[index] = step if _is_aim(step) else goals[user.index]
        aim = _aim(user, goals[user.index])
        if not step.is_move and (not need or step.command in _WAITING):
            lines[index] = f"only passing the time, which {_prize(goals[index])} needed."
        elif need:
            later = "next" if user.index == index + 1 else f"{user.index - index} steps later"
            is_alike = first_line(need.reply) == first_line(user.text)
            lack = "that earns nothing." if is_alike else quote(need.reply)
            lines[index] = f"{_doing(user)} {later}{aim}. Without it: {lack}"
        elif user.is_move:
            lines[index] = f"heading {_reached(user)}, on the way to {_prize(goals[index])}."
        else:
            lines[index] = f'getting {_to(user.room)} for "{user.command}"{aim}.'
        action = step if index in aims else action
    return lines


def _to(room: str) -> str:
    return "to a dark place" if room == DARKNESS else place(room, "to") if room else "there"


def _reached(move: Step) -> str:
    """Rooms may share a title."""
    return "one room further" if move.next_room == move.room else _to(move.next_room)


def _doing(step: Step) -> str:
    if way := direction_of(step.command):
        return (
            f"going {way} {_to(step.next_room)}" if step.next_room != step.room else f"going {way}"
        )
    return f'"{step.command}"'


def _aim(user: Step, goal: Step) -> str:
    if user.index == goal.index:
        return ", which wins" if goal.kind == "victory" else f" (+{goal.reward})"
    return f", on the way to {_prize(goal)}"


def _prize(goal: Step) -> str:
    prize = "the win" if goal.kind == "victory" else count(goal.reward, "point")
    return f"{prize} at step {goal.index}"
