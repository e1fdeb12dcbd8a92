"""A trained agent, compiled to play steps and to be asked about them."""

import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.algorithms import act
from hexjax.envs.packing import Tree, by_rows
from hexjax.models import Agent, Belief, Inputs, Trace
from hexjax.models.decoder import IMPOSSIBLE
from hexjax.models.importance import edge_weights, filled_slots
from hexjax.training.loading import TrainedAgent
from runjax.precision import at_precision

_LIKELIEST = 8  # among which a command's rivals are sought
_COUNTERFACTUALS = 16  # in one call


class Decision(NamedTuple):
    """What the agent made of a step. M counts its likeliest commands."""

    actions: Array  # [1 + M, 3] the one drawn, then the likeliest
    log_probabilities: Array  # [1 + M]
    probabilities: Array  # [M] of the likeliest; 0 where the agent has no more
    value: Array  # []
    edge_weights: Array  # [E]
    token_weights: Array  # [K], or [0] for an agent with no attention on tokens
    memory: tuple[Array, ...]  # read weights [R, N] and write weights [N], if it has a memory


class Policy:
    """The functions below, for one agent. `score` takes lists, of any length."""

    def __init__(self, trained: TrainedAgent, slots: tuple[int, ...]) -> None:
        self.trained, agent = trained, trained.agent
        self.draw, self.decide = _compiled(_draw, agent), _compiled(_decide, agent, slots)
        self.attention = _compiled(_attention, agent, slots)
        self.gradient, self.is_masked = _compiled(_gradient, agent), _compiled(_is_masked, agent)
        self.score = _scorer(agent)


@functools.lru_cache(32)
def _compiled(function: Callable[..., Tree], *fixed: Hashable) -> Callable[..., Tree]:
    return jax.jit(at_precision(functools.partial(function, *fixed)))


@functools.lru_cache(8)
def _scorer(agent: Agent) -> Callable[..., list[Tree]]:
    return by_rows(at_precision(functools.partial(_score, agent)), [_COUNTERFACTUALS])


def _act(
    agent: Agent, params: Tree, carry: Tree, inputs: Inputs, counters: Array
) -> tuple[Tree, Array, Belief, Trace]:
    """One step of a batch. `counters` [3] are the seed, the batch's first episode and the step."""
    key = functools.reduce(jax.random.fold_in, counters[1:], jax.random.key(counters[0]))
    return act(agent, params, carry, inputs, jax.random.split(key, len(inputs.score)))


def _draw(agent: Agent, *step: Tree) -> tuple[Tree, Array]:
    return _act(agent, *step)[:2]


def _decide(
    agent: Agent, slots: tuple[int, ...], params: Tree, carry: Tree, inputs: Inputs, counters: Array
) -> tuple[Tree, Decision]:
    carry, drawn, beliefs, trace = _act(agent, params, carry, inputs, counters)
    best: Tree = agent.apply(params, beliefs, _LIKELIEST, method="likeliest")
    likeliest, probabilities = best
    actions = jnp.concatenate([drawn[:, None], likeliest], axis=1)
    scores: Tree = agent.apply(params, beliefs, actions, method="score")
    filled = jax.vmap(functools.partial(filled_slots, slots))(drawn)
    on_edges, on_tokens = jax.vmap(edge_weights)(trace, inputs, filled), trace.token_attention
    on_tokens = inputs.tokens[:, :0] if on_tokens is None else on_tokens.mean(axis=-1)
    memory: Tree = () if trace.read_weights is None else (trace.read_weights, trace.write_weights)
    return carry, Decision(
        actions, scores, probabilities, beliefs.value, on_edges, on_tokens, memory
    )


# The rest are of one step of one episode.


def _believe(agent: Agent, params: Tree, carry: Tree, inputs: Inputs) -> tuple[Tree, Belief, Trace]:
    carry, *outputs = agent.apply(params, _batch(carry), _batch(_batch(inputs)))
    return _only(carry), *_only(_only(outputs))


def _score(
    agent: Agent, carry: Tree, inputs: Inputs, actions: Array, params: Tree
) -> tuple[Tree, Array]:
    """The next carry, and the log-probabilities [M] of `actions` [M, 3]."""
    carry, belief, _ = _believe(agent, params, carry, inputs)
    return carry, _only(agent.apply(params, _batch(belief), actions[None], method="score"))


def _is_masked(agent: Agent, params: Tree, carry: Tree, inputs: Inputs, actions: Array) -> Array:
    belief = _believe(agent, params, carry, inputs)[1].replace(mask_dropout=None)
    scores: Tree = agent.apply(params, _batch(belief), actions[None], method="score")
    return jax.nn.logsumexp(scores) < IMPOSSIBLE


def _attention(
    agent: Agent, slots: tuple[int, ...], params: Tree, carry: Tree, inputs: Inputs, actions: Array
) -> Array:
    """[E] for the first of `actions`."""
    trace = _believe(agent, params, carry, inputs)[2]
    return edge_weights(trace, inputs, filled_slots(slots, actions[0]))


def _gradient(agent: Agent, params: Tree, carry: Tree, inputs: Inputs, actions: Array) -> Array:
    """[E] gradient times input: a node's vector is scaled by the mean gate of its edges."""
    graph, count = inputs.graph, len(inputs.graph.nodes.pieces)
    ends = jnp.where(graph.edges > 0, jnp.stack([graph.senders, graph.receivers]), count).ravel()

    def log_probability(gates: Array) -> Array:
        nodes = graph.nodes.replace(scales=jraph.segment_mean(jnp.tile(gates, 2), ends, count))
        scaled = inputs.replace(graph=graph._replace(nodes=nodes))
        return jax.nn.logsumexp(_score(agent, carry, scaled, actions, params)[1])

    return jax.grad(log_probability)(jnp.ones(len(graph.edges)))


def _batch(tree: Tree) -> Tree:
    return jax.tree.map(lambda array: array[None], tree)


def _only(tree: Tree) -> Tree:
    return jax.tree.map(lambda array: array[0], tree)
