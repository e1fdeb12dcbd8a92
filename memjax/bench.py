"""The speed of a two-way choice read at two query steps, as in Story Cloze, beside pytorch-dnc."""

import contextlib
import importlib.metadata
import itertools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from memjax.config import BenchConfig
from memjax.dnc.core import Params
from memjax.dnc.memory import Trace
from memjax.dnc.modules import DNC
from memjax.tracking.history import step_relevance
from memjax.tracking.ranking import Ranking, chunk_relevance, rank
from memjax.training import Rule, rule_of
from runjax.devices import describe_device
from runjax.progress import progress_bar
from runjax.runs import library_versions
from runjax.settings import given_or
from runjax.tables import Table
from runjax.timing import median_costs, peak_memory_bytes, timed

_PREMISES = 4
_SHAPE = ("steps", "width", "cells", "read_heads", "hidden_size")
Row = dict[str, Any]


class Timings(dict[str, Any]):
    """What `memjax bench --json` prints: "training" and "tracking" rows, with the device."""

    def records(self) -> list[Row]:
        """A row for each training step that was timed, for a DataFrame."""
        return self["training"]

    def tables(self) -> list[Table]:
        """A ratio is of CPU time on a CPU, where other jobs disturb it least, else of wall time."""
        unit = "cpu_ms" if self["device"].startswith("cpu") else "ms"
        case = operator.itemgetter("feedback", "batch_size")
        figures = operator.itemgetter("compile_seconds", "ms", "cpu_ms", "steps_per_second")
        fast = {case(row): row[unit] for row in self["training"] if row["path"] == "fast"}
        header = ["training step", "feedback", "batch", "compile s", "ms", "CPU-ms", "steps/s"]
        rows = [
            [row["path"], *case(row), *figures(row), row[unit] / fast[case(row)]]
            for row in self["training"]
        ]
        shape = ", ".join(f"{name} {size}" for name, size in self["shape"].items())
        title = f"{self['device']}, jax {self['versions']['jax']}; {shape}"
        notes = [
            f"Peak memory {self['peak_memory_bytes'] / 1e9:.2f} GB.",
            "pytorch-dnc runs on the CPU, and is timed if the packages torch and dnc are there.",
        ]
        tracking = []
        for row in self["tracking"]:
            alone, tracked = row["inference"][unit], row["with_tracking"][unit]
            tracking.append([row["batch_size"], alone, tracked, f"{tracked / alone - 1:.1%}"])
        return [
            Table([*header, "x fast path"], rows, title, notes),
            Table(["inference, batch", "ms alone", "ms with tracking", "added"], tracking),
        ]

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables())


def benchmark(
    config: BenchConfig | None = None, *, addressing: Rule = None, progress: bool = False
) -> Timings:
    """Times the fast path, the dense path and, if it is installed, pytorch-dnc.

    Args:
        addressing: a rule of your own, to time beside them.
    """
    config = given_or(config, BenchConfig())
    sizes = sorted(set(config.batch_sizes))
    paths: dict[str, dict[str, Any]] = {"fast": {}, "dense": {"dense": True}}
    if rule := addressing and rule_of("dnc", addressing):
        paths[f"rule {rule.name}"] = {"addressing": rule}
    cases = list(itertools.product(sizes, (False, True), paths))
    training, versions = [], library_versions()
    with progress_bar("timings", len(cases), shown=progress) as show:
        for size, feedback, path in cases:
            case = {"path": path, "feedback": feedback, "batch_size": size}
            model = DNC(1, config.dnc(feedback), **paths[path])
            training.append(case | _time_training(config, model, size))
            show(len(training), "")
    tracking = [{"batch_size": size} | _time_tracking(config, size) for size in sizes]
    peak_memory = peak_memory_bytes()  # before PyTorch adds its own
    with contextlib.suppress(ImportError):
        case = {"path": "pytorch-dnc", "feedback": True, "batch_size": sizes[0]}
        training.append(case | _time_pytorch(config, sizes[0]))
        versions |= {name: importlib.metadata.version(name) for name in ("torch", "dnc")}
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


def _compile(function: Callable, *arguments: object) -> tuple[Callable[[], object], float]:
    """A call that waits for its result, and the seconds that compiling took."""
    arguments = jax.device_put(arguments)
    compiled, cost = timed(lambda: jax.jit(function).lower(*arguments).compile())
    return lambda: jax.block_until_ready(compiled(*arguments)), cost.seconds


def _time(config: BenchConfig, **calls: Callable[[], object]) -> dict[str, Row]:
    costs = median_costs(calls, config.repeats, config.seconds)
    return {name: _figures(*cost.rates(1)) for name, cost in costs.items()}


def _figures(per_second: float, per_cpu_second: float) -> Row:
    rates = {"steps_per_second": per_second, "steps_per_cpu_second": per_cpu_second}
    return {"ms": 1000 / per_second, "cpu_ms": 1000 / per_cpu_second} | rates


def _time_training(config: BenchConfig, model: DNC, batch_size: int) -> Row:
    optimizer = optax.adam(1e-4)
    inputs, labels, read_at = _batch(config, batch_size)

    def step(params: Params, moments: object, key: Array, inputs: Array, labels: Array) -> tuple:
        def loss(params: Params) -> Array:
            logits = model.apply(
                params, inputs, read_at=read_at, deterministic=False, rngs={"dropout": key}
            )[0]
            return optax.softmax_cross_entropy_with_integer_labels(logits[..., 0], labels).mean()

        value, gradients = jax.value_and_grad(loss)(params)
        updates, moments = optimizer.update(gradients, moments)
        return optax.apply_updates(params, updates), moments, value

    params = jax.jit(model.init)(jax.random.key(0), inputs[0, :1])
    moments = optimizer.init(params)
    call, seconds = _compile(step, params, moments, jax.random.key(1), inputs, labels)
    return {"compile_seconds": seconds} | _time(config, step=call)["step"]


def _time_tracking(config: BenchConfig, batch_size: int) -> Row:
    """The fast path's inference without feedback, alone and with its choice's premises ranked."""
    model: Any = DNC(1, config.dnc(feedback=False))
    inputs, _, read_at = _batch(config, batch_size)
    chunk_ids = jnp.arange(config.steps) * (_PREMISES + 2) // config.steps  # then two endings

    def predict(params: Params, inputs: Array) -> Array:
        return model.apply(params, inputs, read_at=read_at)[0]

    def explain(params: Params, inputs: Array) -> tuple:
        def ranking(logits: Array, trace: Trace) -> Ranking:
            chosen = logits.argmax()[None]
            trace = trace.replace(read_weights=trace.read_weights[chosen])
            votes = step_relevance(trace, 10, jnp.asarray(read_at)[chosen])[0]
            return rank(chunk_relevance(votes, chunk_ids, _PREMISES))

        logits, _, trace = model.apply(params, inputs, read_at=read_at)
        return logits, jax.vmap(ranking)(logits, trace)

    params = jax.jit(model.init)(jax.random.key(0), inputs[0, :1])
    alone, tracked = (_compile(each, params, inputs)[0] for each in (predict, explain))
    return _time(config, inference=alone, with_tracking=tracked)


def _time_pytorch(config: BenchConfig, batch_size: int) -> Row:
    """The same step on the CPU, in pytorch-dnc's full DNC. Both it and PyTorch are optional."""
    import dnc
    import torch

    inputs, labels, read_at = _batch(config, batch_size)
    model = dnc.DNC(
        input_size=config.width,
        hidden_size=config.hidden_size,
        num_layers=1,
        num_hidden_layers=1,
        nr_cells=config.cells,
        cell_size=config.width,
        read_heads=config.read_heads,
        batch_first=True,
    )
    head = torch.nn.Linear(config.width, 1)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], 1e-4)
    batch, answers = torch.from_numpy(inputs), torch.from_numpy(labels).long()

    def step() -> float:
        optimizer.zero_grad()
        outputs, _ = model(batch, (None, None, None), reset_experience=True)
        logits = head(outputs[:, read_at.tolist()])[..., 0]
        loss = torch.nn.functional.cross_entropy(logits, answers)
        loss.backward()
        optimizer.step()
        return loss.item()

    return {"compile_seconds": None} | _time(config, step=step)["step"]
