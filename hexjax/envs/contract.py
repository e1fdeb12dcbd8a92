"""A check that a game does what `Env` promises."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from hexjax.envs.env import Env, Timestep
from hexjax.knowledge.facts import PLAYER
from hexjax.models import AgentSpec
from hexjax.models.structures import NUM_TEXTS
from runjax import UserError
from runjax.trees import to_arrays

_MEMBERS = "spec", "reset", "step", "restart", "encode", "decode", "turn"
_EPISODES = 3
Reached = tuple[Any, Timestep]


def require_env(env: Any) -> Env:
    if missing := [name for name in _MEMBERS if not hasattr(env, name)]:
        raise UserError(
            f"a game is a name, a path or an Env, and {env!r:.60} has no {', '.join(missing)}"
        )
    if not isinstance(env.spec, AgentSpec):
        raise UserError("an Env's spec must be an AgentSpec, such as a Vocabulary's")
    return env


def check_env(env: Env, steps: int = 120, seed: int = 0) -> None:
    """Plays a few episodes at random, compiled. A `UserError` lists what fails."""
    require_env(env)
    faults: dict[str, None] = {}
    try:
        for fault in _play(env, steps, seed):
            faults[fault] = None
    except Exception as error:  # it is the user's code that fails
        faults[f"it raises {type(error).__name__}: {str(error).strip().splitlines()[0]}"] = None
        raise UserError(f"the Env breaks the contract: {'; '.join(faults)}") from error
    if faults:
        raise UserError(f"the Env breaks the contract: {'; '.join(faults)}")


def _play(env: Env, steps: int, seed: int) -> Iterator[str]:
    reset, step, restart = (jax.jit(jax.vmap(f)) for f in (env.reset, env.step, env.restart))
    rng, keys = np.random.default_rng(seed), jax.random.split(jax.random.key(seed), _EPISODES)
    now = reset(keys)
    if not (_equal(now, reset(keys)) and _equal(_row(now), jax.jit(env.reset)(keys[0]))):
        yield "reset gives one key different episodes"
    if not _is_opening(now[1]).all():
        yield "reset must set is_first, with no reward and no ending"
    for _ in range(steps):
        yield from _of_observation(env, *_row(now))
        actions = np.array([_draw(rng, rows) for rows in np.asarray(now[1].valid_actions)])
        reached = step(now[0], actions)
        if _shapes(reached) != _shapes(now):
            yield "step and reset give different shapes or types"
            return
        if not _equal(reached, step(now[0], actions)):
            yield "step gives one state and action different results"
        ended, cut = np.asarray(reached[1].terminated), np.asarray(reached[1].truncated)
        if reached[1].observation.is_first.any() or not np.isfinite(reached[1].reward).all():
            yield "step must clear is_first, and give a finite reward"
        for state, timestep in (_row(reached, at) for at in np.flatnonzero(ended).tolist()):
            yield from _of_observation(env, state, timestep)
        if ended.any():
            later = step(reached[0], actions)[1]
            if later.reward[ended].any() or not later.terminated[ended].all():
                yield "after an ending, step must earn nothing and stay terminated"
        now, is_over = restart(*reached, keys), ended | cut
        if not _is_opening(now[1])[is_over].all():
            yield "restart does not open an episode where one is over"
        if not all(
            _equal(_row(now, at), _row(reached, at)) for at in np.flatnonzero(~is_over).tolist()
        ):
            yield "restart changes an episode that is not over"


def _of_observation(env: Env, state: Any, timestep: Timestep) -> Iterator[str]:
    spec, seen, rows = env.spec, timestep.observation, timestep.valid_actions
    graph, turn = seen.graph, env.turn(state)
    scalars = timestep.reward, timestep.terminated, timestep.truncated, seen.score, seen.is_first
    if any(map(np.ndim, scalars)) or rows.shape[1:] != (3,) or seen.lengths.shape != (NUM_TEXTS,):
        yield "reward, flags and score must be scalars, valid_actions [M, 3] and lengths [4]"
        return
    real = rows[rows[:, 0] >= 0]
    ranges = {
        "tokens": (seen.tokens, 0, spec.num_pieces),
        "the texts' length": (seen.lengths.sum(), 0, len(seen.tokens) + 1),
        "nodes' pieces": (graph.nodes.pieces, 0, spec.num_pieces),
        "nodes' words": (graph.nodes.words, -1, spec.num_words),
        "relations": (graph.edges, 0, spec.num_relations),
        "edges' ends": (np.append(graph.senders, graph.receivers), 0, len(graph.nodes.pieces)),
        "valid actions": (real, 0, [len(spec.slots), spec.num_words, spec.num_words]),
    }
    for name, (ids, low, high) in ranges.items():
        if not (np.issubdtype(ids.dtype, np.integer) and ((ids >= low) & (ids < high)).all()):
            yield f"{name} must be whole numbers within the spec's sizes"
            return
    if any((row[1 + spec.slots[row[0]] :] != 0).any() for row in real):
        yield "a slot that the template lacks must hold word 0"
    if any(env.decode(env.encode(env.decode(row))) != env.decode(row) for row in real[:8]):
        yield "encode does not undo decode"
    if turn.observation.points != seen.score or turn.observation.done != timestep.terminated:
        yield "turn gives another score or ending than the timestep"
    ends = np.stack([graph.senders, graph.receivers], axis=1)[graph.edges > 0]
    triples = turn.graph.edges[len(turn.graph.edges) - len(ends) :]
    names = {(PLAYER, 0), *zip((n for each in triples for n in each[::2]), ends.flat, strict=False)}
    is_cut = bool(timestep.counts.get("triples")) or len(graph.edges) == 1
    is_whole = len(ends) == len(turn.graph.edges) or is_cut
    if not (is_whole and len(names) == len(dict(names)) == len({node for _, node in names})):
        yield "the graph's real edges must be the turn's triples in order, with 'you' as node 0"


def _draw(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    """A valid action, or now and then a row of padding."""
    real = rows[rows[:, 0] >= 0]
    return rng.choice(real) if len(real) and rng.random() < 0.9 else np.full(3, -1, rows.dtype)


def _is_opening(timesteps: Timestep) -> np.ndarray:
    is_quiet = ~(timesteps.terminated | timesteps.truncated) & (timesteps.reward == 0)
    return np.asarray(is_quiet & (timesteps.observation.is_first > 0))


def _row(batch: Reached, at: int = 0) -> Reached:
    return jax.tree.map(lambda array: array[at], jax.device_get(batch))


def _shapes(tree: Reached) -> object:
    return jax.tree.map(lambda array: (array.shape, array.dtype), tree)


def _equal(one: Reached, other: Reached) -> bool:
    pairs = zip(to_arrays(one).values(), to_arrays(other).values(), strict=True)
    return all(np.allclose(a, b) if a.dtype.kind == "f" else np.array_equal(a, b) for a, b in pairs)
