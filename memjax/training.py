"""What supervised and DRQN runs share: seeds trained side by side, and what a run gives back."""

import dataclasses
import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar

import jax
import numpy as np

from memjax.config import FitConfig, RunConfig
from memjax.dnc.addressing import FULL, SIMPLIFIED, Addressing
from memjax.dnc.core import Params
from memjax.dnc.lstm import Tree
from memjax.report.figures import Records, draw_curves
from runjax import checkpoints, hosts, statistics, trees
from runjax.devices import describe_device
from runjax.errors import DivergedError, UserError, reading_damage
from runjax.figures import Figure
from runjax.loops import run_chunks
from runjax.names import Named, is_unnamed
from runjax.notebook import records_table
from runjax.page import inline_svg, write_page
from runjax.progress import progress_bar
from runjax.runs import Run
from runjax.settings import flattened
from runjax.sharding import SPLIT, WHOLE, Layout

Config = TypeVar("Config", FitConfig, RunConfig)
Metrics = dict[str, np.ndarray]
Rule = Addressing | Named[Addressing] | None
_RULES = {"full-dnc": FULL, "lstm": None}
_log = logging.getLogger(__name__)


def rule_of(model: str, addressing: Rule) -> Addressing | None:
    """The user's addressing rule, or else that of the `model`; None for the plain LSTM."""
    if addressing is not None and model not in ("auto", "dnc"):
        raise UserError(f'an addressing rule needs the model "dnc", not {model!r}')
    if isinstance(addressing, Named):
        return dataclasses.replace(addressing.part, name=addressing.name)
    return addressing or _RULES.get(model, SIMPLIFIED)


class Seeds:
    """Seeds never meet, so each process computes its own, and only results are gathered."""

    def __init__(self, config: Config) -> None:
        self._layout = Layout(config.seeds, "seeds")
        self.all = config.first_seed + np.arange(config.seeds)
        self.own = self.all[self._layout.own]

    def split(self, tree: Tree) -> Tree:
        """Spreads arrays over this process's devices. Their first axis is its own seeds."""
        return self._layout.put(tree, SPLIT)

    def share(self, tree: Tree) -> Tree:
        """Copies arrays to each of this process's devices."""
        return self._layout.put(tree, WHOLE)

    def train(
        self,
        run: Run,
        state: Tree,
        advance: Callable[[Tree, int, threading.Event], tuple[Tree, int, Metrics] | None],
        unit: str,
        shown: str | None,
    ) -> Tree:
        """Trains from the run's last checkpoint, or else from `state`, up to the budget.

        Args:
            advance: from a state and the units done, to those after one chunk, and metrics over
                this process's seeds, "loss" and "parameter_norm" among them. It may give up and
                return None once the event is set.
            unit: what is counted, such as "episodes". The run's setting of that name is the budget.
            shown: the metric whose mean the progress bar shows; None for no bar.
        """
        done, budget = 0, run.config[unit]
        if (saved := checkpoints.resume(run, gather(state))) is not None:
            state = self.split(jax.tree.map(lambda leaf: leaf[self._layout.own], saved.arrays))
            done = saved.step
        if done > budget:
            raise UserError(f"{run.path} has had {done} {unit} already; ask for at least that many")
        if shown and hosts.is_leader():
            _log.info("%d seed%s on %s", (n := len(self.all)), "s" * (n > 1), describe_device())

        def save() -> None:
            checkpoints.save(run, done, gather(state))

        def chunk(stop: threading.Event) -> None:
            nonlocal state, done
            result = advance(state, done, stop)
            if any(hosts.gather(result is None)) or result is None:
                return
            metrics = gather(result[2])
            is_finite = np.isfinite(metrics["loss"]) & np.isfinite(metrics["parameter_norm"])
            if not is_finite.all():
                save()
                raise DivergedError(
                    f"the loss of seed {', '.join(map(str, self.all[~is_finite]))} stopped being "
                    f"finite after {unit[:-1]} {done}, whose checkpoint is kept; try a lower "
                    "learning rate in another --out"
                )
            state, done, _ = result
            # JSON has no NaN.
            run.log({unit: done} | {k: np.ma.fix_invalid(v).tolist() for k, v in metrics.items()})
            show(done, f"{shown.replace('_', ' ')} {metrics[shown].mean():.2f}" if shown else "")

        with progress_bar(unit, budget, done, shown=bool(shown)) as show:
            run_chunks(chunk, lambda: done >= budget, save, run.config["checkpoint_seconds"])
        return state


def gather(tree: Tree) -> Tree:
    """From arrays over this process's seeds to arrays over all. Every process must call it."""
    return trees.from_arrays(jax.tree.map(hosts.concatenate, trees.to_arrays(tree)), tree)


def unstack(tree: Tree) -> list[Tree]:
    """One pytree of NumPy arrays for each seed."""
    leaves, structure = jax.tree.flatten(jax.device_get(tree))
    return [jax.tree.unflatten(structure, each) for each in zip(*leaves, strict=True)]


def saved_params(
    run: Run, config: Config, field: str, init: Callable, names: Mapping[str, str | None]
) -> dict[int, Params]:
    """By seed, a field of the last checkpoint, which is shaped as `init(key)` is.

    Args:
        names: of the parts that were passed in, which must be those that the run records.
    """
    for part, name in names.items():
        if name != (recorded := run.config.get(part)) and not (name and is_unnamed(recorded)):
            raise UserError(f"{run.path} was trained with the {part} {recorded!r}; pass it again")
    with reading_damage(run.path / "config.json"):
        shapes = jax.eval_shape(init, jax.random.key(0))
        like = jax.tree.map(lambda x: np.zeros((config.seeds, *x.shape), x.dtype), shapes)
    if (checkpoint := checkpoints.load(run, {field: like})) is None:
        raise UserError(f"{run.path} has no checkpoint yet; train it first")
    return dict(enumerate(unstack(checkpoint.arrays[field]), config.first_seed))


@dataclasses.dataclass(frozen=True, eq=False)
class Trained(Generic[Config]):
    """A method uses the first seed unless it is given another."""

    config: Config
    params: Mapping[int, Params]
    """By seed."""
    summary: Mapping[str, Any]
    """What `summary.json` holds; empty if the run has not finished."""
    _run: Run

    def records(self) -> Records:
        """A row of the summary for each seed, for a DataFrame."""
        return list(map(flattened, self.summary.get("seeds", ())))

    def plot(self) -> Figure:
        """The learning curves."""
        records = self._run.metrics()
        return draw_curves(records) if records else Figure()

    def _repr_html_(self) -> str:
        return records_table(self.records())

    def _seed(self, seed: int | None) -> int:
        seeds = list(self.params)
        if seed is not None and seed not in seeds:
            raise UserError(f"the run has seeds {seeds[0]} to {seeds[-1]}, not {seed}")
        return seeds[0] if seed is None else seed

    def _summarised(self, rows: Records, **sizes: int) -> Self:
        """With a summary of each seed's row of figures, which goes to `summary.json`."""
        summary = sizes | {
            "device": describe_device(),
            "mean": statistics.mean(rows),
            "half_interval": statistics.half_interval(rows),
            "seeds": [{"seed": seed} | row for seed, row in zip(self.params, rows, strict=True)],
        }
        self._run.write_summary(summary)
        return dataclasses.replace(self, summary=summary)

    def _write_report(self, template: str, **more: object) -> None:
        run, more = self._run, {"model": self, "summary": self.summary, "svg": inline_svg} | more
        more |= {"config": run.config, "title": f"memjax: {run.path.name}"}
        write_page(run.path / "report.html", "memjax.report", template, **more)
