"""The seeds of a run: spread over devices and processes, trained in chunks, and checkpointed."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
import numpy as np

from runjax import checkpoints, hosts, statistics
from runjax.devices import describe_device
from runjax.errors import DivergedError, UserError
from runjax.loops import run_chunks
from runjax.progress import progress_bar
from runjax.runs import Run
from runjax.sharding import SPLIT, WHOLE, Layout
from runjax.trees import is_key

Tree = TypeVar("Tree")
Metrics = dict[str, np.ndarray]
_log = logging.getLogger(__name__)


class Seeds:
    """Seeds never meet, so each process computes its own, and only results are gathered."""

    def __init__(self, first: int, count: int) -> None:
        self._layout = Layout(count, "seeds")
        self.all = np.arange(first, first + count)
        self.own = self.all[self._layout.own]

    def split(self, tree: Tree) -> Tree:
        """Spreads arrays over this process's devices. Their first axis is its own seeds."""
        return self._layout.put(tree, SPLIT)

    def share(self, tree: Tree) -> Tree:
        """Copies arrays to each of this process's devices."""
        return self._layout.put(tree, WHOLE)

    def take_own(self, tree: Tree) -> Tree:
        """From arrays over all seeds."""
        return self.split(jax.tree.map(lambda leaf: leaf[self._layout.own], tree))

    def gather(self, tree: Tree) -> Tree:
        """To arrays over all seeds. Every process must call it."""

        def joined(leaf: Any) -> Any:
            if is_key(leaf):
                return jax.random.wrap_key_data(joined(jax.random.key_data(leaf)))
            return hosts.concatenate(np.asarray(leaf))

        return jax.tree.map(joined, tree)

    def each(self, tree: Tree) -> dict[int, Tree]:
        """By seed, from arrays over all seeds."""
        return dict(zip(self.all.tolist(), unstack(tree), strict=True))


def summary_of(seeds: Iterable[int], rows: list[dict[str, Any]]) -> dict[str, Any]:
    """From the figures of each seed, what every `summary.json` holds."""
    return {
        "device": describe_device(),
        "mean": statistics.mean(rows),
        "half_interval": statistics.half_interval(rows),
        "seeds": [{"seed": seed} | row for seed, row in zip(seeds, rows, strict=True)],
    }


def unstack(tree: Tree) -> list[Tree]:
    """One pytree of NumPy arrays for each seed."""
    leaves, structure = jax.tree.flatten(jax.device_get(tree))
    return [jax.tree.unflatten(structure, each) for each in zip(*leaves, strict=True)]


def last_saved(run: Run, like: Tree) -> Tree:
    """The arrays of the run's last checkpoint, over all seeds."""
    if (checkpoint := checkpoints.load(run, like)) is None:
        raise UserError(f"{run.path} has no checkpoint yet; train it first")
    return checkpoint.arrays


def train_in_chunks(
    run: Run,
    seeds: Seeds,
    state: Tree,
    advance: Callable[[Tree, int, threading.Event], tuple[Tree, int, Metrics] | None],
    unit: str,
    shown: str,
    progress: bool,
) -> Tree:
    """Trains from the run's last checkpoint, or else from `state`, up to the budget.

    Args:
        advance: from a state and the units done, to those after one chunk, and metrics over this
            process's seeds, "loss" and "parameter_norm" among them. It may give up and return
            None once the event is set.
        unit: what is counted, such as "episodes". The run's setting of that name is the budget.
        shown: the metric whose mean the progress bar shows.
    """
    done, budget = 0, run.config[unit]
    if (checkpoint := checkpoints.resume(run, seeds.gather(state))) is not None:
        state, done = seeds.take_own(checkpoint.arrays), checkpoint.step
    if done > budget:
        raise UserError(f"{run.path} has had {done} {unit} already; ask for at least that many")
    if progress and hosts.is_leader():
        _log.info("%d seed%s on %s", len(seeds.all), "s" * (len(seeds.all) > 1), describe_device())

    def save() -> None:
        checkpoints.save(run, done, seeds.gather(state))

    def chunk(stop: threading.Event) -> None:
        nonlocal state, done
        result = advance(state, done, stop)
        if any(hosts.gather(result is None)) or result is None:
            return
        metrics = seeds.gather(result[2])
        is_finite = np.isfinite(metrics["loss"]) & np.isfinite(metrics["parameter_norm"])
        if not is_finite.all():
            save()
            raise DivergedError(
                f"the loss of seed {', '.join(map(str, seeds.all[~is_finite]))} stopped being "
                f"finite after {unit[:-1]} {done}, whose checkpoint is kept; try a lower "
                "learning rate in another --out"
            )
        state, done, _ = result
        run.log({unit: done} | {name: _listed(row) for name, row in metrics.items()})
        show(done, f"{shown.replace('_', ' ')} {metrics[shown].mean():.2f}")

    with progress_bar(unit, budget, done, shown=progress) as show:
        run_chunks(chunk, lambda: done >= budget, save, run.config["checkpoint_seconds"])
    return state


def _listed(row: np.ndarray) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in row.tolist()]  # JSON has no NaN
