"""A trained agent taken back to a recorded step, to be asked what it would do without a fact."""

import dataclasses
import functools
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array

from hexjax.algorithms.base import at_precision
from hexjax.envs.environments import Episode, advance, begin
from hexjax.envs.packing import Packer
from hexjax.games import Game
from hexjax.knowledge import Triple
from hexjax.knowledge.graph import titled
from hexjax.models import Agent, Belief, Inputs, Trace
from hexjax.models.decoder import IMPOSSIBLE
from hexjax.models.importance import edge_weights, filled_slots
from hexjax.training.loading import TrainedAgent
from runjax import UserError

_VARIANTS = 16  # graphs per call
_READINGS = 4  # of one text as template and words


class Prober:
    """The compiled functions that all probes of one agent share."""

    def __init__(self, trained: TrainedAgent) -> None:
        self.trained, agent = trained, trained.agent
        self.without = jax.jit(at_precision(functools.partial(_without, agent)))
        self.attention = jax.jit(
            at_precision(functools.partial(_attention, agent, trained.encoder.spec.slots))
        )
        self.gradient = jax.jit(at_precision(functools.partial(_gradient, agent)))
        self.likeliest = jax.jit(at_precision(functools.partial(_likeliest, agent)))
        self.is_masked = jax.jit(at_precision(functools.partial(_is_masked, agent)))
        self._packer = packer = Packer(trained.encoder.blank())
        self._next_carry = jax.jit(
            at_precision(
                lambda params, carry, rows: agent.apply(params, carry, packer.unpack(rows[None]))[0]
            )
        )

    def next_carry(self, carry: Any, inputs: Sequence[Inputs]) -> Any:
        """The recurrent state [B, ...] after one more step."""
        return self._next_carry(self.trained.params, carry, self._packer.pack(inputs))

    def probes(
        self, game: Game, records: Sequence[Mapping[str, Any]], wanted: Sequence[Collection[int]]
    ) -> Iterator[tuple[int, "Probe"]]:
        """Plays episodes again, and yields (place in `records`, probe) at their `wanted` steps."""
        trained, lasts = self.trained, [max(steps, default=-1) for steps in wanted]
        episodes = [begin(game, trained.extractor, record["emulator_seed"]) for record in records]
        inputs = [trained.encoder.blank()] * len(records)
        carry = trained.agent.initial_carry(len(records))
        for step in range(max(lasts) + 1):
            playing = [place for place, last in enumerate(lasts) if step <= last]
            before = [episodes[place] for place in playing]
            played = [records[place]["steps"][step] for place in playing]
            encoded = trained.encoder.encode_all(game, before)
            for place, episode, record, own_inputs in zip(
                playing, before, played, encoded, strict=True
            ):
                inputs[place] = own_inputs
                if step in wanted[place]:
                    own = jax.tree.map(operator.itemgetter(place), jax.device_get(carry))
                    told = record["explanation"] if "because" in record else None
                    reasons = told and [Triple(*reason["triple"]) for reason in told]
                    yield place, Probe(self, episode, record["command"], own, own_inputs, reasons)
            carry = self.next_carry(carry, inputs)
            seen = game.step_all([e.observation for e in before], [r["command"] for r in played])
            reached = advance(trained.extractor, before, seen)
            for place, episode in zip(playing, reached, strict=True):
                episodes[place] = episode


@dataclasses.dataclass(frozen=True)
class Probe:
    """One step of one episode. F below counts its `triples`.

    Deleting a triple takes it from the whole graph and the sub-graphs. The texts, the recurrent
    state and the graph mask stay as they were.
    """

    _prober: Prober
    episode: Episode
    command: str
    """The one that was played."""
    carry: Any
    inputs: Inputs
    reasons: list[Triple] | None = None
    """Those that were told for the command, if they were tested."""

    @functools.cached_property
    def triples(self) -> list[Triple]:
        """All that the network is given."""
        return list(dict.fromkeys(triple for edges in self._edges for triple in edges))

    @property
    def is_nearby(self) -> np.ndarray:
        """[F] True for the triples of HEX-RL's four sub-graphs."""
        nearby = {titled(e) or e for edges in self.episode.graph.subgraph_edges() for e in edges}
        return np.array([triple in nearby for triple in self.triples], bool)

    def likeliest(self) -> str:
        """The command that this agent would most likely play here."""
        ids = np.asarray(self._prober.likeliest(*self._arguments())).tolist()
        return self._prober.trained.encoder.command(ids, self.episode.observation)

    def probability(self, kept: np.ndarray, command: str | None = None) -> np.ndarray:
        """[V] of a command (by default the one played), given only the triples in `kept` [V, F]."""
        readings, chances = self._readings(command or self.command), []
        for first in range(0, len(kept), _VARIANTS):
            some = np.zeros((_VARIANTS, len(self.triples) + 1), bool)
            some[: len(kept) - first, :-1] = kept[first : first + _VARIANTS]
            masks = [some[:, places] for places in self._places]
            chances.append(self._prober.without(*self._arguments(), masks, readings))
        return np.exp(np.concatenate(chances)[: len(kept)].astype(float))

    def is_masked(self, command: str) -> bool:
        """Whether it needs a word outside the graph mask, or is not among the actions offered."""
        return bool(self._prober.is_masked(*self._arguments(), self._readings(command)))

    def attention(self, params: Any = None) -> np.ndarray:
        """[F] each triple's share of the attention, or zeros, under other `params` if given."""
        weights = self._prober.attention(*self._arguments(params), self._readings(self.command)[0])
        return np.bincount(np.concatenate(self._places), weights, len(self.triples) + 1)[:-1]

    def gradient(self) -> np.ndarray:
        """[F] how the command's log-probability grows with the vectors of each triple's nodes."""
        slopes = self._prober.gradient(*self._arguments(), self._readings(self.command))
        places = np.concatenate(self._places)
        return np.bincount(places, np.concatenate(slopes), len(self.triples) + 1)[:-1]

    @functools.cached_property
    def _edges(self) -> list[list[Triple]]:
        graphs = self._prober.trained.encoder.graphs(self.episode.graph)
        return [[titled(edge) or edge for edge in graph.edges] for graph in graphs]

    @functools.cached_property
    def _places(self) -> list[np.ndarray]:
        """For the whole graph and the sub-graphs, [E] each edge's triple; F for padding."""
        places = {triple: place for place, triple in enumerate(self.triples)}
        sizes = len(self.inputs.graph.edges), len(self.inputs.subgraphs.edges)
        return [
            np.array([places[edge] for edge in edges] + [len(places)] * (size - len(edges)))
            for edges, size in zip(self._edges, sizes, strict=True)
        ]

    def _arguments(self, params: Any = None) -> tuple[Any, Any, Inputs]:
        return self._prober.trained.params if params is None else params, self.carry, self.inputs

    def _readings(self, command: str) -> np.ndarray:
        if not (readings := self._prober.trained.encoder.readings(command)[:_READINGS]):
            raise UserError(f"the agent has no template and words for {command!r}")
        return np.array(readings + [(-1, -1, -1)] * (_READINGS - len(readings)))


def _forward(agent: Agent, params: Any, carry: Any, inputs: Inputs) -> tuple[Belief, Trace]:
    batched = jax.tree.map(lambda array: array[None, None], inputs)
    outputs = agent.apply(params, jax.tree.map(lambda array: array[None], carry), batched)[1:]
    return jax.tree.map(lambda array: array[0, 0], outputs)


def _log_probability(
    agent: Agent, params: Any, carry: Any, inputs: Inputs, readings: Array
) -> Array:
    return _score(agent, params, _forward(agent, params, carry, inputs)[0], readings)


def _is_masked(agent: Agent, params: Any, carry: Any, inputs: Inputs, readings: Array) -> Array:
    belief = _forward(agent, params, carry, inputs)[0].replace(mask_dropout=None)
    return _score(agent, params, belief, readings) < IMPOSSIBLE


def _score(agent: Agent, params: Any, belief: Belief, readings: Array) -> Array:
    beliefs = jax.tree.map(lambda array: array[None], belief)
    scores: Any = agent.apply(params, beliefs, readings[None], method="score")
    return jax.nn.logsumexp(scores)


def _without(
    agent: Agent, params: Any, carry: Any, inputs: Inputs, kept: list[Array], readings: Array
) -> Array:
    """[V] from edge masks [V, E'] and [V, E]. The texts are outside the `vmap`, so read once."""

    def one(in_graph: Array, in_subgraphs: Array) -> Array:
        thinned = inputs.replace(
            graph=inputs.graph._replace(edges=inputs.graph.edges * in_graph),
            subgraphs=inputs.subgraphs._replace(edges=inputs.subgraphs.edges * in_subgraphs),
        )
        return _log_probability(agent, params, carry, thinned, readings)

    return jax.vmap(one)(*kept)


def _attention(
    agent: Agent,
    slots: tuple[int, ...],
    params: Any,
    carry: Any,
    inputs: Inputs,
    command: Array,
) -> Array:
    _, trace = _forward(agent, params, carry, inputs)
    return edge_weights(trace, inputs, filled_slots(slots, command))


def _likeliest(agent: Agent, params: Any, carry: Any, inputs: Inputs) -> Array:
    beliefs = jax.tree.map(lambda array: array[None], _forward(agent, params, carry, inputs)[0])
    commands: Any = agent.apply(params, beliefs, 1, method="likeliest")[0]
    return commands[0, 0]


def _gradient(
    agent: Agent, params: Any, carry: Any, inputs: Inputs, readings: Array
) -> list[Array]:
    """Gradient times input, by edge: a node's vector is scaled by the mean gate of its edges."""

    def gated(graph: jraph.GraphsTuple, gates: Array) -> jraph.GraphsTuple:
        ends, count = jnp.concatenate([graph.senders, graph.receivers]), len(graph.nodes.pieces)
        scales = jraph.segment_mean(jnp.tile(gates, 2), ends, count)
        return graph._replace(nodes=graph.nodes.replace(scales=scales))

    def of_gates(gates: list[Array]) -> Array:
        graph, subgraphs = map(gated, (inputs.graph, inputs.subgraphs), gates)
        scaled = inputs.replace(graph=graph, subgraphs=subgraphs)
        return _log_probability(agent, params, carry, scaled, readings)

    return jax.grad(of_gates)([jnp.ones(len(g.edges)) for g in (inputs.graph, inputs.subgraphs)])
