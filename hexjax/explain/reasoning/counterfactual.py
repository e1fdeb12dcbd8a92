"""The one counterfactual on an agent: an observation's arrays, had some facts been otherwise.

It needs no encoder, so it serves any `Env`. The names come from `Env.turn`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from hexjax.knowledge import Triple
from hexjax.models import Inputs, Nodes

Pieces = Sequence[int]


class Swap(NamedTuple):
    """Wherever the tokens `old` stand in what the game said, `new` stand instead."""

    old: Pieces
    new: Pieces = ()
    near: Pieces = ()
    """If given, only just before or after these."""


class Change(NamedTuple):
    triples: Mapping[Triple, Triple | None] = {}
    """What each becomes, with the same relation. None deletes it."""
    swaps: Sequence[Swap] = ()
    rows: Mapping[str, Nodes] = {}
    """For the names that are new, as other observations had them."""


class Scene:
    """One observation as NumPy arrays, with the names of its edges and nodes.

    Args:
        triples: those of the turn. An observation that has no room for all has the last.
    """

    def __init__(self, inputs: Inputs, triples: Sequence[Triple]) -> None:
        self.inputs, graph = inputs, inputs.graph
        real = np.flatnonzero(graph.edges).tolist()
        self.edges = dict(zip(real, triples[len(triples) - len(real) :], strict=True))
        """By its place in the arrays, each edge that is not padding."""
        self._nodes: dict[str, int] = {}
        for at, (subject, _, object_) in self.edges.items():
            self._nodes[subject], self._nodes[object_] = graph.senders[at], graph.receivers[at]

    @property
    def names(self) -> list[str]:
        return list(self._nodes)

    def row(self, name: str) -> Nodes:
        return jax.tree.map(lambda rows: rows[self._nodes[name]], self.inputs.graph.nodes)

    def changed(self, change: Change) -> Inputs:
        inputs = self._with_triples(change) if change.triples else self.inputs
        return _with_swaps(inputs, change.swaps) if change.swaps else inputs

    def _with_triples(self, change: Change) -> Inputs:
        graph, nodes = self.inputs.graph, dict(self._nodes)
        edges = {at: change.triples.get(edge, edge) for at, edge in self.edges.items()}
        if change.rows:  # they go to the nodes that nothing names any longer
            used = {0, *(nodes.get(name) for edge in edges.values() if edge for name in edge[::2])}
            free = (node for node in range(len(graph.nodes.pieces)) if node not in used)
            rows = jax.tree.map(np.array, graph.nodes)
            for name, node in zip((n for n in change.rows if n not in nodes), free, strict=False):
                rows.pieces[node], rows.words[node] = (
                    change.rows[name].pieces,
                    change.rows[name].words,
                )
                nodes[name] = node
            graph = graph._replace(nodes=rows)
        relations, senders, receivers = np.array([graph.edges, graph.senders, graph.receivers])
        for at, edge in edges.items():
            if not (edge and edge.subject in nodes and edge.object in nodes):
                relations[at] = 0
            elif edge is not self.edges[at]:
                senders[at], receivers[at] = nodes[edge.subject], nodes[edge.object]
        graph = graph._replace(edges=relations, senders=senders, receivers=receivers)
        return self.inputs.replace(graph=graph)


def _with_swaps(inputs: Inputs, swaps: Sequence[Swap]) -> Inputs:
    """The last of the texts is the agent's own command, and stays."""
    *texts, command, _ = map(_spelt, np.split(inputs.tokens, np.cumsum(inputs.lengths)))
    for swap in swaps:
        old, new, near = map(_spelt, swap)
        texts = [_swapped(text, old, new, near) if old in text else text for text in texts]
    tokens, lengths = np.zeros_like(inputs.tokens), np.zeros_like(inputs.lengths)
    for at, text in enumerate([*texts, command]):
        kept = [*map(ord, text)][: len(tokens) - (start := lengths.sum())]
        tokens[start : start + len(kept)], lengths[at] = kept, len(kept)
    return inputs.replace(tokens=tokens, lengths=lengths)


def _spelt(pieces: Pieces | np.ndarray) -> str:
    """A character for each token, so that runs of tokens can be searched for."""
    return "".join(map(chr, np.asarray(pieces, int).tolist()))


def _swapped(text: str, old: str, new: str, near: str) -> str:
    if not near:
        return text.replace(old, new)
    word, name = re.escape(old), re.escape(near)
    phrases = rf"(?s){word}.{{0,2}}{name}|{name}.{{0,8}}?{word}"  # "open gate", "gate is open"
    return re.sub(phrases, lambda phrase: phrase[0].replace(old, new), text)
