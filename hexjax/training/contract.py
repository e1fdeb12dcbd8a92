"""A check that an agent, and so each of its parts, does what training and explaining rely on."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.config.training import ModelConfig, TrainConfig
from hexjax.envs.observations import Encoder
from hexjax.envs.packing import stacked
from hexjax.envs.stories import story_vocabulary, train_subwords
from hexjax.games import Game
from hexjax.games.catalogue import BUNDLED_GAME
from hexjax.knowledge import play
from hexjax.models import Agent, Belief, Inputs
from hexjax.models.base import needs_of
from hexjax.models.importance import edge_weights
from hexjax.training.parts import AgentFactory, agent_for, require_factory
from runjax import UserError
from runjax.compiling import compiled
from runjax.precision import at_precision

_SMALL = ModelConfig(
    embedding_size=6, hidden_size=8, node_size=4, graph_size=6, max_tokens=128, max_triples=32
)
_WALK = ("north", "north", "take lamp")


def _jit(function: Callable[..., Any]) -> Callable[..., Any]:
    return compiled(at_precision(function), runs_once=True)


def check_agent(factory: AgentFactory, model: ModelConfig = _SMALL) -> None:
    """Tries an agent on the bundled game, with random weights. A `UserError` lists its faults.

    To check one part, put it into an agent: `lambda spec: hex_rl(spec).clone(decoder=...)`.
    """
    require_factory(factory)
    with Game(BUNDLED_GAME) as game:
        vocabulary = story_vocabulary(game, train_subwords(game, model.max_pieces))
        turns = list(play(game, _WALK, seed=1))
    agent = agent_for(factory, vocabulary.spec, TrainConfig(model=model))
    limits = ("max_tokens", "max_triples", "max_actions")
    roomy = dataclasses.replace(model, **{name: getattr(model, name) + 8 for name in limits})
    encoder, wider = (Encoder(vocabulary, sizes, needs_of(agent)) for sizes in (model, roomy))
    steps, padded = (
        [each.encode(turn.observation, turn.graph, turn.valid_actions) for turn in turns]
        for each in (encoder, wider)
    )
    try:
        trial = _Trial(agent, encoder, steps, padded)
        faults = list(trial.of_shapes()) or [
            *trial.of_steps(),
            *trial.of_grounding(),
            *trial.of_attention(),
            *trial.of_gradients(),
            *trial.of_decoder(),
        ]
    except Exception as error:
        raise UserError(f"the agent breaks the contract: it raises {error!r}") from error
    if faults:
        raise UserError(f"the agent breaks the contract: {'; '.join(faults)}")


def _batch(*environments: list[Inputs]) -> Inputs:
    """[T, B, ...] from each environment's steps."""
    return stacked(list(map(stacked, zip(*environments, strict=True))))


def _agree(one: Any, other: Any) -> bool:
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return all(np.allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True) for a, b in pairs)


def _outputs(beliefs: Belief, at: Any) -> tuple[Array, ...]:
    return beliefs.state[at], beliefs.value[at], beliefs.word_mask[at]


class _Trial:
    """Each `of_` method yields faults. Environment 1 of `inputs` ends on a step with no content."""

    def __init__(
        self, agent: Agent, encoder: Encoder, steps: list[Inputs], padded: list[Inputs]
    ) -> None:
        self.agent, self.spec, self.steps = agent, encoder.spec, steps
        self.inputs = _batch(steps[2:], [steps[0], encoder.blank()])
        self.padded = _batch(padded[2:], padded[:2])
        self.carry, rng = agent.initial_carry(2), np.random.default_rng(0)
        shapes = jax.eval_shape(agent.init, jax.random.key(0), self.carry, self.inputs)
        self.params = jax.tree.map(lambda s: rng.normal(0, 0.5, s.shape).astype(s.dtype), shapes)
        self.apply = functools.partial(_jit(agent.apply), self.params)
        self.after, self.beliefs, self.trace = self.apply(self.carry, self.inputs)

    def of_shapes(self) -> Iterator[str]:
        wanted = {
            "the carry": (self.after, jax.tree.map(np.shape, self.carry)),
            "a belief's value": (self.beliefs.value, (2, 2)),
            "a belief's word_mask": (self.beliefs.word_mask, (2, 2, self.spec.num_words)),
        }
        for name, (arrays, shape) in wanted.items():
            if (found := jax.tree.map(np.shape, arrays)) != shape:
                yield f"{name} has the shape {found}, not {shape}"

    def of_steps(self) -> Iterator[str]:
        def differs(at: Any, carry: Array, inputs: Inputs, other_at: Any = None) -> bool:
            other = self.apply(carry, inputs)[1]
            return not _agree(_outputs(self.beliefs, at), _outputs(other, other_at or at))

        first, steps = np.s_[:, 0], self.steps
        if differs(first, self.carry, _batch(steps[2:], steps[:2])):
            yield "one environment's inputs change another's belief"
        elif differs(first, self.carry, self.padded):
            yield "more padding changes the belief"
        if differs(np.s_[:, 1], jax.tree.map(lambda array: array + 1, self.carry), self.inputs):
            yield "the carry is not reset where is_first is set"
        early, late = (jax.tree.map(lambda x, t=t: x[t : t + 1], self.inputs) for t in range(2))
        if differs(np.s_[1], self.apply(self.carry, early)[0], late, np.s_[0:1]):
            yield "two steps at once differ from one step after the other"

    def of_grounding(self) -> Iterator[str]:
        if self.beliefs.word_attention is not None:
            graph = self.inputs.graph
            bare = self.inputs.replace(graph=graph._replace(edges=0 * graph.edges))
            texts = (bare, bare.replace(tokens=bare.tokens[..., ::-1]))
            if not _agree(*(self.apply(self.carry, each)[1].state for each in texts)):
                yield "it is grounded, but the text reaches its policy past the sub-graphs"

    def of_attention(self) -> Iterator[str]:
        trace, inputs = jax.tree.map(lambda array: array[1, 0], (self.trace, self.inputs))
        if trace.token_attention is not None:
            is_token = np.arange(len(inputs.tokens)) < inputs.lengths.sum()
            if not _is_distribution(trace.token_attention.mean(axis=-1), is_token):
                yield "the token attention is no distribution over the real tokens"
        has_any = trace.node_attention is not None or trace.graph_edge_attention is not None
        on_edges = _jit(edge_weights)(trace, inputs)
        if has_any and not _is_distribution(on_edges, inputs.graph.edges > 0):
            yield "the graph attention is no distribution over the real triples"

    def of_gradients(self) -> Iterator[str]:
        def total(params: Any, inputs: Inputs) -> Array:
            keys = jax.random.split(jax.random.key(0), (2, 2))
            _, beliefs, _ = self.agent.bind(params)(self.carry, inputs, keys)
            return beliefs.state.sum() + beliefs.value.sum()

        results = _jit(jax.value_and_grad(total))(self.params, self.inputs)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(results)):
            yield "a value or gradient is not finite, perhaps where the texts and graph are empty"

    def of_decoder(self) -> Iterator[str]:
        beliefs = jax.tree.map(lambda array: array[1, :1], self.beliefs)
        drawn, likeliest, chances, scores, taught = _jit(self._decode)(self.params, beliefs)
        sizes = (len(self.spec.slots), self.spec.num_words, self.spec.num_words)
        if not ((drawn >= 0) & (drawn < np.array(sizes))).all() or (scores[:-3] < -1e6).any():
            yield "sample draws a command that is out of range, or that score rules out"
        if not _agree(np.exp(scores[-3:-1]), chances) or (likeliest < 0).any():
            yield "likeliest and score give a command different probabilities"
        if scores[-1] != -np.inf:
            yield "score does not give -inf to padding"
        if taught is not None and not _agree(taught, scores[0]):
            yield "the distributions that A2C learns from are not those that score uses"

    def _decode(self, params: Any, beliefs: Belief) -> tuple[Any, ...]:
        def call(method: str) -> Callable[..., Any]:
            return functools.partial(self.agent.apply, params, beliefs, method=method)

        drawn = jax.vmap(call("sample"))(jax.random.split(jax.random.key(0), (32, 1)))[:, 0]
        likeliest, chances = call("likeliest")(2)
        scores = call("score")(jnp.concatenate([drawn, likeliest[0], -jnp.ones((1, 3), int)])[None])
        taught = None
        if needs_of(self.agent).learning == "a2c":
            along = jax.tree.map(lambda array: array[0], call("distributions")(drawn[:1]))
            taught = along.log_probability(drawn[0])
        return drawn, likeliest[0], chances[0], scores[0], taught


def _is_distribution(weights: Array, is_real: np.ndarray) -> bool:
    shares = np.asarray(weights)
    return bool((shares >= 0).all()) and _agree([shares.sum(), shares[is_real].sum()], [1, 1])
