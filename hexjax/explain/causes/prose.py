"""Temporal explanations as sentences, in the voice of the player."""

from collections.abc import Sequence

from hexjax.explain.causes.minimal import FirstEffect
from hexjax.explain.english import count, place, quote
from hexjax.explain.trajectories import GAINS, Step
from hexjax.knowledge.rules import DARKNESS

NOTHING_KEPT = "No earlier step stands out."
_ENDINGS = {
    "victory": "win",
    "death": "die",
    "defeat": "lose the game",
    "ended": "end the game",
}
_PAST = {"win": "won", "die": "died", "earn": "earned", "lose": "lost", "end": "ended"}


def aim(goal: Step) -> str:
    """Such as "earn 10 points"."""
    if goal.kind in _ENDINGS:
        return _ENDINGS[goal.kind]
    room = "a dark place" if goal.next_room == DARKNESS else goal.next_room
    arrival = f" on reaching {room}" if goal.is_move and goal.next_room != goal.room else ""
    return f"{'earn' if goal.reward > 0 else 'lose'} {count(abs(goal.reward), 'point')}{arrival}"


def headline(goal: Step) -> str:
    verb, _, rest = aim(goal).partition(" ")
    done = f"{_PAST[verb]} {rest}".strip()
    return f'At step {goal.index} I {done}, with "{goal.command}"{where(goal.room)}.'


def played(step: Step, with_reason: bool = True) -> str:
    """A step, with the first sentence of its immediate explanation."""
    why = f" ({step.reasons[0].removesuffix('.')})" if step.reasons and with_reason else ""
    return f'At step {step.index} I played "{step.command}"{where(step.room)}{why}.'


def purpose(step: Step, need: FirstEffect, user: Step) -> str:
    """`user` is the step at which the lack of `step` is felt."""
    return (
        "I needed that "
        f'{count(user.index - step.index, "step")} later, for "{user.command}"{where(user.room)}, '
        f"which otherwise gets {reply(need.reply)}"
    )


def story(causes: Sequence[Step], goal: Step) -> str:
    """What the filters kept, told with no replay behind it."""
    opening = f"In order to {aim(goal)}, " if goal.kind in GAINS else "Before that, "
    if not causes:
        return f"{headline(goal)}\n{NOTHING_KEPT}"
    lead = f"{opening}I took {count(len(causes), 'step')} that mattered:"
    return "\n".join([headline(goal), lead, *map(played, causes)])


def reply(text: str) -> str:
    """Its first paragraph, without a banner such as "*** You have died ***"."""
    return quote(text.partition("\n\n")[0].partition("***")[0].strip() or text)


def where(room: str) -> str:
    """Such as " in the kitchen"."""
    return " in the dark" if room == DARKNESS else f" {place(room)}" if room else ""
