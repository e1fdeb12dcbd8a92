"""What chance deals in place of what, as a few episodes under other seeds show.

An agent may learn "with the oar, row; otherwise swim". Deleting the cork jacket then changes
nothing, though the jacket is what it has in place of the oar. So the test swaps the two.
"""

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexjax.envs.batches import Batched
from hexjax.explain.reasoning.facts import OPPOSITES, Substitutes, placed
from hexjax.explain.reasoning.policy import BATCH_SIZE, Policy
from hexjax.explain.reasoning.probing import play
from hexjax.explain.trajectories import player_room
from hexjax.games.game import MAX_SEED
from hexjax.knowledge import Triple
from hexjax.models import Nodes

Steps = Sequence[tuple[Sequence[Triple], str]]
"""An episode: the triples before each command, and the command."""
_BATCHES, _COMMANDS = 2, 20  # of the survey
_MOST = 3  # for one thing


class _Origin(NamedTuple):
    """Where a thing first turns up."""

    room: str | None
    is_carried: bool
    command: str | None
    """That brought it to light, in a room that had been seen."""


def survey(policy: Policy, envs: Batched) -> Substitutes:
    """From the beginnings of episodes that are played for this alone."""
    episodes, rows = collections.defaultdict(list), dict[str, Nodes]()
    seeds = np.random.default_rng(MAX_SEED).integers(MAX_SEED, size=(_BATCHES, BATCH_SIZE))
    for number, batch in enumerate(seeds.tolist()):
        for played in play(policy, envs, batch, _COMMANDS, draws=(0, number)):
            for at, (probe, *_) in played.items():
                episodes[number, at].append(([*probe.scene.edges.values()], probe.command))
                rows |= {name: probe.scene.row(name) for name in probe.scene.names}
    return dealt([*episodes.values()])._replace(rows=rows)


def dealt(episodes: Sequence[Steps]) -> Substitutes:
    """Things are substitutes if they first turn up in one place, which always has just one."""
    seen_in = collections.defaultdict[_Origin, dict[str, set[int]]](dict)
    visits = collections.defaultdict[tuple[str | None, str | None], set[int]](set)
    firsts = collections.defaultdict[tuple[str, str], set[str]](set)  # objects, by what is before
    for number, steps in enumerate(episodes):
        known, rooms, last = set[str](), set[str | None](), None
        for triples, command in steps:
            room = player_room(triples)
            how: str | None = last if room in rooms else None
            visits[room, how].add(number)
            new = [(thing, e) for e in triples if (thing := placed(e)) and thing not in known]
            for thing, edge in new:
                origin = _Origin(room, edge.relation == "have", how)
                seen_in[origin].setdefault(thing, set()).add(number)
            for subject, relation, object_ in triples:
                if object_ != room and any(subject == thing for thing, _ in new):
                    firsts[subject, relation].add(object_)
            known |= {thing for thing, _ in new}
            rooms.add(room)
            last = command
    things: dict[str, list[str]] = {}
    for origin, episodes_of in seen_in.items():
        # The commonest first, so that a true substitute shuts out one that chance kept apart.
        ranked = sorted(episodes_of, key=lambda thing: (-len(episodes_of[thing]), thing))
        for thing in ranked:
            taken, others = set(episodes_of[thing]), []
            for other in ranked:
                if taken.isdisjoint(episodes_of[other]):
                    taken |= episodes_of[other]
                    others.append(other)
            if 0 < len(others) <= _MOST and taken >= visits[origin.room, origin.command]:
                things[thing] = others
    holders = {how: own for how, own in firsts.items() if how[1] in ("in", "on") and len(own) > 1}
    states = {thing: own for (thing, relation), own in firsts.items() if relation == "is"}
    unsettled = {thing for thing, own in states.items() if own & {*map(OPPOSITES.get, own)}}
    return Substitutes(things, holders | _sole_needs(episodes), unsettled)


def _sole_needs(episodes: Sequence[Steps]) -> dict[tuple[str, str], set[str]]:
    """For each thing that never has two needs in an episode, those that it has had."""
    needs = [
        {e for triples, _ in steps for e in triples if e.relation == "needs"} for steps in episodes
    ]
    several = {
        a.subject for own in needs for a, b in itertools.combinations(own, 2) if a[0] == b[0]
    }
    found = collections.defaultdict(set)
    for edge in (edge for own in needs for edge in own if edge.subject not in several):
        found[edge[:2]].add(edge.object)
    return found
