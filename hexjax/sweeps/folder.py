"""What a sweep's folder already holds of the runs that are planned."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from hexjax.config.training import TrainConfig
from hexjax.sweeps.jobs import Status
from hexjax.sweeps.plan import Planned, differences
from hexjax.sweeps.results import RunResult
from hexjax.training.folder import KIND
from runjax import UserError, runs
from runjax.errors import reading_damage
from runjax.names import is_unnamed

_CURVE_POINTS = 25
_FREE = ("seed", "steps", "workers", "checkpoint_seconds", "qa_model")
_PARTS = ("agent", "reward", "optimiser")
_log = logging.getLogger(__name__)


def as_begun(out: Path, planned: Sequence[Planned], parts: Mapping[str, str]) -> list[Planned]:
    """A setting that was not chosen is as in the cell's runs so far, so its seeds never differ."""
    begun: dict[str, TrainConfig] = {}
    for run in planned:
        try:
            stored = runs.reading(out / run.name, KIND)
            saved, recorded = stored.settings(TrainConfig), list(stored.config.values())
        except UserError:  # it has not begun, or `result_in` tells of its damage
            continue
        other = differences(saved, run.config)
        changed = [name for name in other if name in run.given]
        if not any(map(is_unnamed, recorded)):  # two names may make the same folder's
            changed += [key for key, name in parts.items() if name not in recorded]
        if refused := ", ".join(changed):
            raise UserError(f"{out / run.name} has other settings ({refused}); use another --out")
        if other and run.cell not in begun:
            _log.info("%s goes on with its own %s", run.cell, ", ".join(other))
        begun.setdefault(run.cell, saved)

    def continued(run: Planned) -> Planned:
        own = {name: getattr(run.config, name) for name in (*_FREE, *_PARTS)}
        return run._replace(config=dataclasses.replace(begun.get(run.cell, run.config), **own))

    return list(map(continued, planned))


def result_in(folder: Path, unrun: RunResult, status: Status) -> RunResult:
    """`unrun`, with what has come of it in its run's `folder`."""
    try:
        run = runs.existing(folder, KIND)
        with reading_damage(folder):
            return _with_progress(unrun, run, status)
    except UserError as error:
        return dataclasses.replace(unrun, state="failed", error=str(error))


def _with_progress(unrun: RunResult, run: runs.Run | None, status: Status) -> RunResult:
    config, summary, lines = unrun.config, {}, []
    if run:
        run.settings(TrainConfig)  # refuses damage
        summary, lines = run.summary(), run.metrics()
    search = summary.get("search")  # the explorer ends within its budget
    spent = search["finished_budget"] if search else summary.get("env_steps", 0)
    if spent >= config.steps + config.window * config.environments:
        config = dataclasses.replace(config, steps=spent)  # it went further
    is_done = spent >= config.steps
    spaced = lines[:: -max(1, len(lines) // _CURVE_POINTS)][::-1]
    curve = [(line["env_steps"], line["mean_score"]) for line in spaced]
    return dataclasses.replace(
        unrun,
        config=config,
        state="done" if is_done else status.state.replace("done", "stopped"),
        env_steps=summary.get("env_steps", 0),
        mean_score=summary.get("mean_score"),
        max_score=summary.get("max_score"),
        error=None if is_done else status.error,
        commit=status.commit,
        hardware=summary.get("device"),
        cpu_seconds=status.cpu_seconds,
        curve=[(steps, round(score, 2)) for steps, score in curve if score is not None],
    )


def taken_over(known: Sequence[RunResult], unrun: RunResult) -> RunResult | None:
    """The same run, if another sweep has finished it."""

    def place(run: RunResult) -> tuple:
        return run.game, run.column, run.config.seed, run.config.steps

    alike = (run for run in known if run.state == "done" and place(run) == place(unrun))
    return next((run for run in alike if not differences(run.config, unrun.config)), None)
