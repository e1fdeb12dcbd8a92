"""What chance deals in place of what, as a few episodes under other seeds show.

An agent may learn "with the oar, row; otherwise swim". Deleting the cork jacket then changes
nothing, though the jacket is what it has in place of the oar. So the test swaps the two.
"""

import collections
import itertools
from collections.abc import Sequence

import numpy as np

from hexjax.envs.batches import Batched
from hexjax.explain.reasoning.facts import Substitutes, is_attribute, things_in
from hexjax.explain.reasoning.policy import Policy
from hexjax.explain.reasoning.probing import BATCH_SIZE, play
from hexjax.explain.trajectories import player_room
from hexjax.games.game import MAX_SEED
from hexjax.knowledge import Triple
from hexjax.knowledge.facts import PLAYER
from hexjax.models import Nodes

Steps = Sequence[tuple[Sequence[Triple], str]]
"""An episode: the triples before each command, and the command."""
_BATCHES, _COMMANDS = 2, 20  # of the survey
_MOST = 3  # for one thing


def survey(policy: Policy, envs: Batched) -> Substitutes:
    """From the beginnings of episodes that are played for this alone."""
    episodes, rows = collections.defaultdict(list), dict[str, Nodes]()
    seeds = np.random.default_rng(MAX_SEED).integers(MAX_SEED, size=(_BATCHES, BATCH_SIZE))
    for number, batch in enumerate(seeds.tolist()):
        for played in play(policy, envs, batch, _COMMANDS, draws=(0, number)):
            for at, (probe, *_) in played.items():
                scene = probe.scene
                episodes[number, at].append(([*scene.edges.values()], probe.command))
                rows |= {name: scene.row(name) for name in scene.names if name not in rows}
    return Substitutes(other_things([*episodes.values()]), other_values([*episodes.values()]), rows)


def other_things(episodes: Sequence[Steps]) -> dict[str, list[str]]:
    """By thing, those that first turn up where it does, but never in the same episode."""
    seen_in: dict[str, set[int]] = collections.defaultdict(set)
    by_origin: dict[tuple, set[str]] = collections.defaultdict(set)
    for number, steps in enumerate(episodes):
        for thing, origin in _origins(steps).items():
            seen_in[thing].add(number)
            by_origin[origin].add(thing)
    substitutes: dict[str, list[str]] = {}
    for things in by_origin.values():
        # The commonest first, so that a true substitute shuts out one that chance kept apart.
        ranked = sorted(things, key=lambda thing: (-len(seen_in[thing]), thing))
        for thing in ranked:
            taken, others = set(seen_in[thing]), []
            for other in ranked:
                if taken.isdisjoint(seen_in[other]):
                    taken |= seen_in[other]
                    others.append(other)
            if others:
                substitutes[thing] = others[:_MOST]
    return substitutes


def other_values(episodes: Sequence[Steps]) -> dict[tuple[str, str], str]:
    """For "is open", "closed": the most things have had both, and none has had both at once."""
    ever, at_once = collections.defaultdict(set), set()
    for triples in {tuple(triples) for steps in episodes for triples, _ in steps}:
        attributes = list(filter(is_attribute, triples))
        for subject, relation, value in attributes:
            ever[subject, relation].add(value)
        pairs = itertools.permutations(attributes, 2)
        at_once |= {(one.object, other.object) for one, other in pairs if one[:2] == other[:2]}
    counts = collections.Counter(
        (relation, *pair)
        for (_, relation), values in ever.items()
        for pair in itertools.permutations(values, 2)
        if pair not in at_once
    )
    ranked = sorted(counts, key=lambda key: (counts[key], key))
    return {(relation, value): other for relation, value, other in ranked}


def _origins(steps: Steps) -> dict[str, tuple]:
    """By thing: the room, whether it was carried, and any command that brought it to light."""
    origins: dict[str, tuple] = {}
    rooms, last = set(), None
    for triples, command in steps:
        room = player_room(triples)
        for thing in things_in(triples):
            is_carried = (PLAYER, "have", thing) in triples
            origins.setdefault(thing, (room, is_carried, last if room in rooms else None))
        rooms.add(room)
        last = command
    return origins
