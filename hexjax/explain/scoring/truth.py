"""What an agent's choices in a cooking game rest on, found by changing the game itself."""

import functools
import itertools
from collections.abc import Collection, Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.algorithms import inputs_for
from hexjax.envs.packing import Tree, in_chunks
from hexjax.explain.reasoning.policy import log_probabilities
from hexjax.knowledge import Triple
from hexjax.models import Agent
from hexjax.worlds.cooking import Cooking, rules
from hexjax.worlds.cooking.interventions import (
    Intervention,
    as_array,
    going_on,
    intervene,
    interventions,
)
from runjax.compiling import compiled
from runjax.precision import at_precision

CHANGED = 0.5  # a choice has changed if the command keeps no more of its probability than this
_REPLAYS, _LONGEST = 8, 256  # in one call; steps, rounded up to


class Truth:
    """Of one episode. A fact is a cause of a step if, without it, the choice there changes."""

    def __init__(
        self, env: Cooking, agent: Agent, params: Tree, seed: int, commands: Sequence[str]
    ) -> None:
        game = jax.device_get(_compiled(env, agent)[0](seed))
        actions = np.zeros((-(-len(commands) // _LONGEST) * _LONGEST, 3), np.int32)
        actions[: len(commands)] = list(map(env.encode, commands))
        self._replay = functools.partial(
            _compiled(env, agent)[1], params, game, actions, len(commands)
        )
        self._ways = functools.cache(functools.partial(interventions, game))
        self._probabilities: dict[Intervention, np.ndarray] = {}

    def try_each(self, triples: Iterable[Triple]) -> None:
        """Plays the episode again for every way in which one of them could be otherwise."""
        self._try(way for triple in triples for way in self._ways(triple))

    def try_together(self, groups: Iterable[Collection[Triple]]) -> None:
        self._try(map(self._without, groups))

    def is_cause(self, step: int, triple: Triple) -> bool:
        return any(self._changes(step, way) for way in self._ways(triple))

    def are_causes(self, step: int, triples: Collection[Triple]) -> set[Triple]:
        """Those of `triples`, of which none is a cause alone, that are in a least set that is."""
        if len(triples) < 2 or not self._changes(step, self._without(triples)):
            return set()
        smaller = (
            self.are_causes(step, c) for c in itertools.combinations(triples, len(triples) - 1)
        )
        return set().union(*smaller) or {triple for triple in triples if self._ways(triple)}

    def _without(self, triples: Collection[Triple]) -> Intervention:
        return frozenset().union(*(way for triple in triples for way in self._ways(triple)[:1]))

    def _changes(self, step: int, way: Intervention) -> bool:
        self._try([way])
        return self._probabilities[way][step] <= CHANGED * self._probabilities[frozenset()][step]

    def _try(self, ways: Iterable[Intervention]) -> None:
        if new := [
            way for way in dict.fromkeys([frozenset(), *ways]) if way not in self._probabilities
        ]:
            played = in_chunks(self._replay, (np.array(list(map(as_array, new))),), [_REPLAYS])
            self._probabilities |= zip(new, played, strict=True)


@functools.lru_cache(4)
def _compiled(env: Cooking, agent: Agent) -> Tree:
    replays = jax.vmap(functools.partial(_replay, env, agent), (None, None, None, None, 0))
    return compiled(lambda seed: env.draw(jax.random.key(seed))), compiled(at_precision(replays))


def _replay(
    env: Cooking,
    agent: Agent,
    params: Tree,
    game: Tree,
    actions: Array,
    steps: Array,
    values: Array,
) -> Array:
    """[T] the probability of each of the first `steps` of `actions` [T, 3], in a changed game."""

    def step(at: Array, loop: Tree) -> Tree:
        state, carry, probabilities = loop
        seen = env.observe(state.replace(game=intervene(state.game, values[1])))
        carry, scores = log_probabilities(
            agent, params, carry, inputs_for(agent, seen), actions[at, None]
        )
        later = going_on(rules.step(state, actions[at]))
        return later, carry, probabilities.at[at].set(jnp.exp(scores[0]))

    carry = jax.tree.map(lambda rows: rows[0], agent.initial_carry(1))
    opening = rules.start(intervene(game, values[0])), carry, jnp.zeros(len(actions))
    return jax.lax.fori_loop(0, steps, step, opening)[2]
