"""A state of the cooking game as sentences, commands and triples, on the host."""

import functools
import zlib
from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from hexjax.games import Action, Observation, Outcome, Thing
from hexjax.games.commands import fill
from hexjax.games.records import Ending
from hexjax.knowledge import KnowledgeGraph, Turn
from hexjax.worlds import sight
from hexjax.worlds.cooking import observation, rules
from hexjax.worlds.cooking.rules import TEMPLATES, Result, State
from hexjax.worlds.cooking.sizes import LARGEST, Sizes
from hexjax.worlds.cooking.tables import CATALOGUE
from hexjax.worlds.house import EXAMINE, INVENTORY, YOU

NODE_NAMES = (*(name.lower() for name in CATALOGUE.names), "")


def outcome_of(state: State, texts: Sequence[np.ndarray]) -> Outcome:
    """Of a state on the host, with its `observation.texts`."""
    verb, result = int(state.last.command.verb), int(state.last.result)
    # The tokens hold each text once, but a player is shown the one that was asked for.
    is_view = result in (Result.NONE, Result.DONE) and verb < EXAMINE
    rows = [*[texts[verb == INVENTORY]] * is_view, texts[2]]
    reply = " ".join(map(observation.BOOK.sentences, rows)).strip()
    ending: Ending | None = "victory" if state.is_won else "defeat" if state.is_lost else None
    lasting = jax.tree.leaves((state.game, state.has_held, state.score))
    world = zlib.crc32(b"".join(leaf.tobytes() for leaf in lasting))
    return Outcome(reply, int(state.score), ending, world)


def turn_of(state: State, sizes: Sizes) -> Turn:
    """Its graph is that of an observation of these `sizes`."""
    state = jax.tree.map(np.asarray, state)
    *rows, nodes, edges, actions, in_sight = map(np.asarray, _shown(state, sizes))
    if actions[-1, 0] >= 0:  # there may be more
        actions = np.asarray(_shown(state, sizes._replace(actions=LARGEST.actions))[-2])
    look, inventory, _, command = map(observation.BOOK.sentences, rows)
    reply, score, ending, world, *_ = outcome_of(state, rows)
    names = [NODE_NAMES[node] for node in nodes.tolist()]
    triples = [(names[s], sight.RELATIONS[r], names[o]) for s, r, o in edges.tolist() if r >= 0]
    graph, is_carried = KnowledgeGraph.of(triples), (state.game.house.place == YOU).tolist()
    things = [
        Thing(name, name, "", inventory if is_carried[entity] else look, is_carried[entity])
        for entity in np.flatnonzero(in_sight).tolist()
        if (name := CATALOGUE.words[entity])
    ]
    seen = Observation(
        command=command if state.last.number else None,
        text=reply,
        look=look,
        inventory=inventory,
        things=tuple(sorted(things, key=lambda thing: not thing.is_carried)),
        score=score,
        max_score=int(state.max_score),
        ending=ending,
        world=world,
        state=state,
        triples=graph.edges,
    )
    return Turn(seen, sorted(_action(*row) for row in actions[actions[:, 0] >= 0].tolist()), graph)


@functools.partial(jax.jit, static_argnums=1)
def _shown(state: State, sizes: Sizes) -> tuple[Array, ...]:
    nodes, edges, _ = observation.graph(state, sizes.nodes, sizes.edges)
    actions = rules.admissible(state.game).actions(sizes.actions)
    in_sight = state.game.house.in_sight()[: len(CATALOGUE.words)]
    return *observation.texts(state), nodes, edges, actions, in_sight


@functools.cache
def _action(template: int, *ids: int) -> Action:
    words = tuple(CATALOGUE.words[word] for word in ids if word)
    return Action(fill(TEMPLATES[template], words), template, words)
