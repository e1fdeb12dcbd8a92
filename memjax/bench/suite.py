"""A two-way choice read at two query steps, as in Story Cloze: training, inference, tracking."""

import itertools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from memjax.bench.config import BenchConfig
from memjax.bench.pytorch import pytorch_training_step, pytorch_versions
from memjax.bench.timing import time_calls
from memjax.dnc.addressing import Addressing
from memjax.dnc.modules import DNC
from memjax.tracking.history import step_relevance
from memjax.tracking.ranking import chunk_relevance, rank
from runjax.devices import describe_device
from runjax.notebook import records_table
from runjax.progress import progress_bar
from runjax.runs import library_versions
from runjax.settings import given_or
from runjax.timing import peak_memory_bytes

_PREMISES = 4
_SHAPE = ("steps", "width", "cells", "read_heads", "hidden_size")
Row = dict[str, Any]


class Timings(dict[str, Any]):
    """What `memjax bench --json` prints: "training" and "tracking" rows, with the device."""

    def records(self) -> list[Row]:
        """A row for each training step that was timed, for a DataFrame."""
        return self["training"]

    def _repr_html_(self) -> str:
        return records_table(self.records(), self["device"])


def benchmark(
    config: BenchConfig | None = None,
    *,
    addressing: Addressing | None = None,
    progress: bool = False,
) -> Timings:
    """Times the fast path, the dense path and, if it is installed, pytorch-dnc.

    Args:
        addressing: a rule of your own, to time beside them.
    """
    config = given_or(config, BenchConfig())
    sizes = sorted(set(config.batch_sizes))
    paths: dict[str, dict[str, Any]] = {"fast": {}, "dense": {"dense": True}}
    if addressing is not None:
        paths[f"rule {addressing.name}"] = {"addressing": addressing}
    cases = list(itertools.product(sizes, (False, True), paths))
    training, tracking, versions = [], [], library_versions()
    with progress_bar("timings", len(cases) + len(sizes) + 1, shown=progress) as show:
        for batch_size, feedback, path in cases:
            case = {"path": path, "feedback": feedback, "batch_size": batch_size}
            model = DNC(1, config.dnc(feedback), **paths[path])
            training.append(case | _time_training(config, model, batch_size))
            show(len(training), "")
        for batch_size in sizes:
            tracking.append({"batch_size": batch_size} | _time_tracking(config, batch_size))
            show(len(training) + len(tracking), "")
        peak_memory = peak_memory_bytes()  # before PyTorch adds its own
        try:
            step = pytorch_training_step(config, *_batch(config, sizes[0]))
        except ImportError:
            pass
        else:
            case = {"path": "pytorch-dnc", "feedback": True, "batch_size": sizes[0]}
            training.append(case | {"compile_seconds": None} | _time(config, step))
            versions |= pytorch_versions()
        show(len(cases) + len(sizes) + 1, "")
    return Timings(
        device=describe_device(),
        versions=versions,
        shape={name: getattr(config, name) for name in _SHAPE},
        peak_memory_bytes=peak_memory,
        training=training,
        tracking=tracking,
    )


def _batch(config: BenchConfig, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[B, T, F] inputs, [B] labels, and the two query steps."""
    random = np.random.default_rng(0)
    inputs = random.standard_normal((size, config.steps, config.width), np.float32)
    read_at = np.array([config.steps * 5 // 6, config.steps - 1])
    return inputs, random.integers(2, size=size, dtype=np.int32), read_at


def _compile(function: Callable, *arguments: Any) -> tuple[Callable[[], object], float]:
    """A call that waits for its result, and the seconds that compiling took."""
    arguments, start = jax.device_put(arguments), time.perf_counter()
    compiled = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments)), time.perf_counter() - start


def _time(config: BenchConfig, call: Callable[[], object]) -> Row:
    times = time_calls({"call": call}, config.repeats, config.seconds)["call"]
    return times | {
        "steps_per_second": 1000 / times["ms"],
        "steps_per_cpu_second": 1000 / times["cpu_ms"] if times["cpu_ms"] else None,
    }


def _init(model: DNC, width: int) -> Any:
    return jax.jit(model.init)(jax.random.key(0), jnp.zeros((1, width)))


def _time_training(config: BenchConfig, model: DNC, batch_size: int) -> Row:
    optimizer = optax.adam(1e-4)
    inputs, labels, read_at = _batch(config, batch_size)

    def step(params: Any, moments: Any, key: Array, inputs: Array, labels: Array) -> tuple:
        def loss(params: Any) -> Array:
            logits = model.apply(
                params, inputs, read_at=read_at, deterministic=False, rngs={"dropout": key}
            )[0]
            return optax.softmax_cross_entropy_with_integer_labels(logits[..., 0], labels).mean()

        value, gradients = jax.value_and_grad(loss)(params)
        updates, moments = optimizer.update(gradients, moments)
        return optax.apply_updates(params, updates), moments, value

    params = _init(model, config.width)
    moments = optimizer.init(params)
    call, seconds = _compile(step, params, moments, jax.random.key(1), inputs, labels)
    return {"compile_seconds": seconds} | _time(config, call)


def _time_tracking(config: BenchConfig, batch_size: int) -> Row:
    """The fast path's inference without feedback, alone and with its choice's premises ranked."""
    model: Any = DNC(1, config.dnc(feedback=False))
    inputs, _, read_at = _batch(config, batch_size)
    chunk_ids = jnp.arange(config.steps) * (_PREMISES + 2) // config.steps  # then two endings

    def predict(params: Any, inputs: Array) -> Array:
        return model.apply(params, inputs, read_at=read_at)[0]

    def explain(params: Any, inputs: Array) -> tuple:
        def ranking(logits: Array, trace: Any) -> Any:
            chosen = logits.argmax()[None]
            trace = trace.replace(read_weights=trace.read_weights[chosen])
            votes = step_relevance(trace, 10, jnp.asarray(read_at)[chosen])[0]
            return rank(chunk_relevance(votes, chunk_ids, _PREMISES))

        logits, _, trace = model.apply(params, inputs, read_at=read_at)
        return logits, jax.vmap(ranking)(logits, trace)

    params = _init(model, config.width)
    calls = {
        "inference": _compile(predict, params, inputs)[0],
        "with_tracking": _compile(explain, params, inputs)[0],
    }
    return time_calls(calls, config.repeats, config.seconds)
