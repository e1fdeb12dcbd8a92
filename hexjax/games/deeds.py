"""Counting each deed's points once, in a game that pays for some again and again.

A deed is what changed in the world when the points came: the new room, or else the objects. A
thing that pays whenever it is handled is a deed of its own, under any verb. A deed that is done
again only wins back points that have been lost.
"""

from typing import NamedTuple

from hexjax.games.memo import stable_hash
from hexjax.games.records import Deeds, Outcome, Plan, Try
from hexjax.games.snapshots import Snapshot, Snapshotter


class Payment(NamedTuple):
    """A command that raised the score."""

    before: Snapshot
    command: str
    outcome: Outcome
    after: Snapshot
    points: int


class Ledger:
    def __init__(self, snapshotter: Snapshotter, opening_score: int) -> None:
        self._snapshotter, self._opening_score = snapshotter, opening_score
        self.repeats: dict[tuple[int, str, int], bool | None] = {}
        """By room, command and points, whether they are paid again at once; None if false."""

    def enter(self, deeds: Deeds, repeated: int, payment: Payment) -> Plan[tuple[Deeds, int]]:
        """An episode's deeds, and how much of its score is repeated, after one more payment."""
        before, command, outcome, after, points = payment
        handled, cause = set[int](), stable_hash(after.room)
        if after.room == before.room:
            named = (self._snapshotter.called(word, before) for word in command.split()[1:])
            handled = {*filter(None, named), *(after.carried ^ before.carried)}
            cause = stable_hash(sorted(after.changes - before.changes) or (after.room, command))
        things, deed = [(-number, 0) for number in sorted(handled)], (cause, points)
        if any(known in deeds for known in (deed, *things)):
            earned = self._opening_score + sum(paid for _, paid in deeds)
            return deeds, min(max(outcome.score - earned, repeated), repeated + points)
        if (key := (before.room, command, points)) not in self.repeats:
            # Jericho reads some scores from a variable that the game also uses for other things.
            (asked,) = yield Try(outcome.state, outcome.score, ["score"])
            is_false = not (outcome.ending or asked.error) and asked.score < outcome.score
            self.repeats[key] = None if is_false else (yield from self._pays_again(payment))
        if self.repeats[key] is None:
            return deeds, repeated + points
        return (*deeds, *(things if self.repeats[key] else ()), deed), repeated

    def _pays_again(self, payment: Payment) -> Plan[bool]:
        """Whether it pays for nothing new when repeated, after a wait or a change of hands."""
        _, command, paid, after, _ = payment
        undoings = [f"{verb} {word}" for word in command.split()[1:] for verb in ("drop", "take")]
        for undone in (yield Try(paid.state, paid.score, ["wait", *undoings], keep_states=True)):
            if undone.state and not (undone.ending or paid.ending):
                (again,) = yield Try(undone.state, undone.score, [command], keep_states=True)
                is_paid = again.score > max(paid.score, undone.score)
                if is_paid and again.state:
                    known = after.changes | self._snapshotter.take(undone.state).changes
                    if self._snapshotter.take(again.state).changes <= known:
                        return True
        return False
