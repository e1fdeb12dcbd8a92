"""Shortening a trail, which is the opening and the node after each command of a path."""

import math
from collections.abc import Iterator, Set

from hexjax.explorer.walking import WAIT, Node, Walker
from hexjax.explorer.world_model import WorldModel
from hexjax.games.records import Plan
from hexjax.games.snapshots import Snapshot, owner

_LOSS = 0.05  # of the expected points, which a cut may cost, since risks are rough estimates
_Shortcut = tuple[int, int, list[str]]
"""Two places on a trail, and commands that lead from one to the other."""


def shorten(
    walker: Walker, world_model: WorldModel, trail: list[Node], last_step: int, is_wary: bool = True
) -> Plan[list[Node]]:
    """Leaves out what no reward needs, until `last_step`: first wanderings, and then the rest.

    If `is_wary`, it keeps what makes the trail safer.
    """
    length, points = None, trail[-1].expected - trail[0].expected
    least = trail[-1].expected - _LOSS * points if is_wary else -math.inf
    while length != len(trail) and walker.steps < last_step:  # one cut may allow another
        length, shortcuts = len(trail), list(_shortcuts(world_model, trail))
        straight = yield from _straighten(walker, trail, shortcuts, last_step)
        trail = straight if straight[-1].expected >= least else trail
        end = len(trail) - 1
        while end > 0 and walker.steps < last_step:
            for start in _cuts(trail, end):
                rest = yield from _rejoin(walker, trail[start], trail[end + 1 :], last_step)
                if rest and rest[-1].expected >= least:
                    trail, end = trail[:start] + rest, start
                    break
            else:
                end -= 1
    return trail


def _shortcuts(world_model: WorldModel, trail: list[Node]) -> Iterator[_Shortcut]:
    """For each stretch that leaves all that it met as it was, a known way that is shorter."""
    start = 0
    while start < len(trail) - 1:
        first, found = trail[start], None
        met = set(first.snapshot.nearby)
        for end, node in enumerate(trail[start + 1 :], start + 1):
            before, here = trail[end - 1].snapshot, node.snapshot
            is_obscure = before.room == here.room and not _touches(before, here, before.nearby)
            if node.score != first.score or (is_obscure and node.path[-1] != WAIT):
                break
            met |= here.nearby
            if not _touches(first.snapshot, here, met):
                way = world_model.way(first.room, node.room)
                found = (start, end, way) if way is not None and len(way) < end - start else found
        yield from filter(None, [found])
        start = found[1] if found else start + 1


def _touches(before: Snapshot, after: Snapshot, objects: Set[int]) -> bool:
    return not objects.isdisjoint(map(owner, before.marks ^ after.marks))


def _straighten(
    walker: Walker, trail: list[Node], shortcuts: list[_Shortcut], last_step: int
) -> Plan[list[Node]]:
    """Takes the shortcuts all at once. If that fails, it tries each half of them."""
    if not shortcuts or walker.steps >= last_step:
        return trail
    new, place = trail[: shortcuts[0][0] + 1], shortcuts[0][0]
    for start, end, way in (*shortcuts, (len(trail) - 1, len(trail) - 1, [])):
        rest = yield from _rejoin(walker, new[-1], trail[place + 1 : start + 1], last_step)
        onward = (yield from walker.retrace(rest[-1], way)) if rest else []
        if not (onward and _is_as_good(onward[-1], trail[end])):
            break
        new, place = new[:-1] + rest[:-1] + onward, end
    else:
        return new
    half = len(shortcuts) // 2
    for some in (shortcuts[half:], shortcuts[:half]) if half else ():  # later ones move no others
        trail = yield from _straighten(walker, trail, some, last_step)
    return trail


def _cuts(trail: list[Node], end: int) -> list[int]:
    """Earlier places in the same room with the same score: the farthest, a few, the nearest."""
    here = trail[end].room, trail[end].score
    same = [start for start, node in enumerate(trail[:end]) if (node.room, node.score) == here]
    places = (0, len(same) // 2, len(same) - 2, len(same) - 1)
    return sorted({same[place] for place in places if 0 <= place < len(same)})


def _rejoin(walker: Walker, start: Node, old: list[Node], last_step: int) -> Plan[list[Node]]:
    """The trail of `old`'s commands from another start. It is empty if they do worse there."""
    trail = [start]
    for goal in old:
        if walker.steps >= last_step or trail[-1].outcome.ending:
            return []
        trail += filter(None, [(yield from walker.step(trail[-1], goal.path[-1]))])
        if not _is_as_good(trail[-1], goal):
            return []
    return trail


def _is_as_good(node: Node, goal: Node) -> bool:
    is_early_end = node.outcome.ending and not goal.outcome.ending
    is_worse = node.score < goal.score
    is_blinder = node.is_dark and not goal.is_dark
    return node.room == goal.room and not (is_early_end or is_worse or is_blinder or node.is_farmed)
