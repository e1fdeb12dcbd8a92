"""What a run asks of a way to train, and ours: `algorithms.Training`, spread over the devices."""

import collections
import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from hexjax.algorithms import (
    ActorState,
    Algorithm,
    Batch,
    LearnerState,
    act,
    collect,
    inputs_for,
)
from hexjax.algorithms.replay import Replay, ReplayState
from hexjax.algorithms.training import Report, Training, TrainState
from hexjax.config.training import TrainConfig
from hexjax.envs.batches import Arrays, Batched
from hexjax.envs.packing import stacked, unstacked
from runjax import hosts
from runjax.checkpoints import Checkpoint
from runjax.compiling import compiled
from runjax.precision import at_precision
from runjax.sharding import AXIS, SPLIT, WHOLE, Layout
from runjax.trees import from_arrays, to_arrays

Line = dict[str, Any]
"""Of `metrics.jsonl`."""
_SCORED_EPISODES = 100
_CHUNK = 16  # windows in one compiled call
_REPEATS = 10  # of a window, to time the learner


def _specs(kind: Any, usual: PartitionSpec, **others: PartitionSpec) -> Any:
    """How each field of a pytree is split over the devices."""
    return kind(**dict.fromkeys(kind.__dataclass_fields__, usual) | others)


_STATE = _specs(TrainState, SPLIT, learner=WHOLE, windows=WHOLE)
_BATCH = _specs(Batch, PartitionSpec(None, AXIS), carry=SPLIT)
_REPORTS = _specs(Report, PartitionSpec(None, None, AXIS), losses=WHOLE)


class Trainer(Protocol):
    """With several processes, each one calls every method."""

    algorithm: Algorithm

    @property
    def env_steps(self) -> int: ...

    @property
    def is_finished(self) -> bool: ...

    def step(self) -> list[Line]:
        """Trains for a moment."""

    def status(self, line: Line) -> str:
        """For the progress bar."""

    def summary(self) -> dict[str, Any]:
        """The fields of `Summary` that the trainer knows."""

    def learner_work(self) -> Callable[[], int]:
        """A function that only acts and learns, to be timed. It returns its steps."""

    def arrays(self) -> dict[str, Any]:
        """The "params", and whatever else a checkpoint holds in fixed shapes."""

    def save(self) -> tuple[dict[str, Any], Arrays]:
        """The rest of a checkpoint: JSON, and arrays."""

    def restore(self, saved: Checkpoint) -> None: ...


class Loop:
    """Each process plays its share of the environments. Gradients are averaged over them all."""

    def __init__(self, envs: Batched, algorithm: Algorithm, config: TrainConfig) -> None:
        self._envs, self.algorithm, self._config = envs, algorithm, config
        self._layout = layout = Layout(config.environments, "environments")
        self._training = Training(envs, algorithm, config.window, _replay(envs, config), AXIS)
        self._rounded = functools.partial(at_precision, precision=config.precision)
        given, learnt = (WHOLE, SPLIT, _BATCH, SPLIT), (WHOLE, SPLIT, WHOLE)
        self._learn = layout.spread(self._rounded(self._training.learn), given, learnt, (0, 1))
        chunk = self._rounded(self._pure_chunk)
        self._chunk = layout.spread(chunk, (_STATE, WHOLE), (_STATE, _REPORTS), donated=(0,))
        once = functools.partial(compiled, runs_once=True)
        key, own = jax.random.key(config.seed), range(config.environments)[layout.own]
        self.state = self._placed(self._training.init(key, own, once))
        self._windows = self._episodes = 0
        self._scores: collections.deque[int] = collections.deque(maxlen=_SCORED_EPISODES)
        self._counts = collections.Counter[str]()

    @property
    def env_steps(self) -> int:
        return self._windows * self._window_steps

    @property
    def is_finished(self) -> bool:
        return self.env_steps >= self._config.steps

    def step(self) -> list[Line]:
        """A chunk of windows in one compiled call; for a game on the host, one window."""
        if self._envs.is_pure:
            left = -(-self._config.steps // self._window_steps) - self._windows
            count = min(max(left, 1), _CHUNK)
            self.state, reports = self._chunk(self.state, np.int32(count))
        else:
            self.state, report = self._rounded(self._training.step)(self.state, self._timed_learn)
            count, reports = 1, stacked([report])
        reports = jax.device_get(reports)
        joined = jax.tree.map(lambda own: hosts.concatenate(own.T).T, reports.replace(losses={}))
        return list(map(self._line, unstacked(joined.replace(losses=reports.losses))[:count]))

    def status(self, line: Line) -> str:
        return "score -" if line["mean_score"] is None else f"score {line['mean_score']:.1f}"

    def summary(self) -> dict[str, Any]:
        under_way = hosts.concatenate(np.asarray(self.state.actor.timesteps.observation.score))
        scores = [*self._scores] or under_way.tolist()
        return {"episodes": self._episodes, "scores": scores, "overflows": dict(self._counts)}

    def learner_work(self) -> Callable[[], int]:
        """On one more window, again and again."""
        state, agent, window = self.state, self.algorithm.agent, self._config.window
        play = self._rounded(functools.partial(collect, self._envs, agent, length=window))
        play = compiled(play, runs_once=True) if self._envs.is_pure else play
        batch = play(state.learner.params, state.actor, state.keys)[1]
        decide = compiled(self._rounded(lambda *arguments: act(agent, *arguments)[1]))
        seen = batch.carry, inputs_for(agent, state.actor.timesteps), state.keys, state.keys

        def work(repeats: int = _REPEATS) -> int:
            learner, replay = self.state.learner, self.state.replay
            for _ in range(repeats):
                for _ in range(window + 1):
                    decide(learner.params, *seen).block_until_ready()
                learner, replay, _ = self._learn(learner, replay, batch, state.keys)
            self.state = jax.block_until_ready(state.replace(learner=learner, replay=replay))
            return repeats * self._window_steps

        work(1)  # compiles
        return work

    def arrays(self) -> dict[str, Any]:
        learner, carry = self.state.learner, jax.device_get(self.state.actor.carry)
        carry = jax.tree.map(hosts.concatenate, carry)
        return {"params": learner.params, "optimiser": learner.optimiser, "carry": carry}

    def save(self) -> tuple[dict[str, Any], Arrays]:
        actor = self.state.actor
        records, arrays = self._envs.save(actor.env_states, actor.timesteps)
        arrays |= to_arrays({"replay": self.state.replay})
        host = {
            "windows": self._windows,
            "updates": int(self.state.learner.updates),
            "episodes": self._episodes,
            "scores": list(self._scores),
            "overflows": dict(self._counts),
            "environments": [record for part in hosts.gather(records) for record in part],
        }
        return host, {name: hosts.concatenate(rows) for name, rows in arrays.items()}

    def restore(self, saved: Checkpoint) -> None:
        host, arrays, own = saved.host, saved.arrays, self._layout.own
        rows = {name: array[own] for name, array in saved.host_arrays.items()}
        states, timesteps = self._envs.restore(host["environments"][own], rows)
        carry = jax.tree.map(lambda array: array[own], arrays["carry"])
        replay = from_arrays(rows, {"replay": self.state.replay})["replay"]
        counters: Any = np.int32(host["updates"]), np.int32(host["windows"])
        state = TrainState(
            learner=LearnerState(arrays["params"], arrays["optimiser"], counters[0]),
            actor=ActorState(states, timesteps, carry),
            replay=jax.tree.map(_grown, replay, self.state.replay),
            keys=self.state.keys,
            windows=counters[1],
        )
        self.state = self._placed(state)
        self._windows, self._episodes = host["windows"], host["episodes"]
        self._scores = collections.deque(host["scores"], _SCORED_EPISODES)
        self._counts = collections.Counter(host["overflows"])

    @property
    def _window_steps(self) -> int:
        return self._config.window * self._config.environments

    def _placed(self, state: TrainState) -> TrainState:
        """Where and as later steps leave its arrays, so that nothing is compiled twice."""
        if self._envs.is_pure:
            state = jax.tree.map(
                lambda x: x.astype(x.dtype) if jax.typeof(x).weak_type else x, state
            )
        learner, carry = self._layout.put((state.learner, state.actor.carry), WHOLE)
        return state.replace(learner=learner, actor=state.actor.replace(carry=carry))

    def _pure_chunk(self, state: TrainState, count: jax.Array) -> tuple[TrainState, Report]:
        """Only the first `count` of the reports [_CHUNK, ...] are filled in."""
        step = jax.jit(self._training.step)  # so that it is traced once

        def body(at: jax.Array, carry: tuple[TrainState, Report]) -> tuple[TrainState, Report]:
            state, report = step(carry[0])
            return state, jax.tree.map(lambda rows, row: rows.at[at].set(row), carry[1], report)

        like = jax.eval_shape(step, state)[1]
        blank = jax.tree.map(lambda row: jnp.zeros((_CHUNK, *row.shape), row.dtype), like)
        return jax.lax.fori_loop(0, count, body, (state, blank))

    def _timed_learn(self, *arguments: Any) -> tuple[LearnerState, ReplayState | None, Any]:
        with self._envs.stopwatch("learning"):
            return jax.block_until_ready(self._learn(*arguments))

    def _line(self, report: Report) -> Line:
        self._windows += 1
        self._episodes += int(report.is_last.sum())
        self._scores += report.scores[report.is_last].tolist()
        counts = {name: int(flags.sum()) for name, flags in report.counts.items()}
        valid = counts.pop("valid")
        self._counts.update(counts)
        return {
            "env_steps": self.env_steps,
            "episodes": self._episodes,
            "mean_score": float(np.mean(self._scores)) if self._scores else None,
            "valid_share": valid / self._window_steps,
            "reward": float(report.rewards.mean()),
        } | {name: float(loss) for name, loss in report.losses.items()}


def _replay(envs: Batched, config: TrainConfig) -> Replay | None:
    if config.algorithm != "q":
        return None
    q, count, window = config.q, config.environments, config.window
    played = -(-config.steps // (window * count)) * window  # no more need be kept
    fits_int16 = max(envs.spec.num_pieces, envs.spec.num_words) < 2**15
    return Replay(
        capacity=max(min(-(-q.memory // count), played), window),
        batch_size=-(-q.batch_size // count),
        updates=max(1, window * count // q.steps_per_update),
        rewarded_share=q.rewarded_share,
        id_type=jnp.int16 if fits_int16 else jnp.int32,
    )


def _grown(saved: np.ndarray, like: jax.Array) -> np.ndarray:
    """A run that is extended has room for more steps in its replay."""
    room = [(0, max(new - old, 0)) for old, new in zip(saved.shape, like.shape, strict=True)]
    return np.pad(saved, room).astype(like.dtype)
