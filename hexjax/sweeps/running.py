"""`hexjax sweep`: the runs that are still wanted are started, and all are put into tables."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hexjax.config.training import TrainConfig
from hexjax.games import Game, find_game
from hexjax.games.catalogue import known_name
from hexjax.sweeps.exports import export
from hexjax.sweeps.plan import Planned, SweepConfig, differences, plan
from hexjax.sweeps.results import Results, RunResult
from runjax import UserError, runs
from runjax.files import expanded, require_empty
from runjax.names import name_of
from runjax.settings import given_or
from runjax.sweeps import Cluster, Jobs

_CURVE_POINTS = 25
_log = logging.getLogger(__name__)


def sweep(
    out: str | Path,
    config: SweepConfig | None = None,
    cluster: Cluster | None = None,
    *,
    dry_run: bool = False,
    algorithm: Callable[[Any], Any] | None = None,
    optimiser: Any = None,
    reward: Callable[[Any, Any], float] | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> Results:
    """Trains what is not yet finished in `out`, and writes the results there.

    On Slurm it returns once the runs are submitted; call it again to collect them. A dry run says
    what would be started, and writes nothing. The last four arguments go to every `hexjax.train`,
    in its own process.
    """
    config, cluster = given_or(config, SweepConfig()), given_or(cluster, Cluster())
    out = expanded(out).resolve()
    if not (out / "jobs").is_dir():
        require_empty(out)
    if config.known and expanded(config.known).resolve() == out / "results.json":
        raise UserError(f"the sweep would overwrite {config.known}; give --known a copy of it")
    parts = {"algorithm": algorithm, "optimiser": optimiser, "reward": reward, "callback": callback}
    if reward and config.rewards:
        raise UserError("give either rewards or a reward function, not both")
    planned = [_with_parts(run, parts) for run in plan(config)]
    known = Results.read(config.known).runs if config.known else ()
    folder = _Folder(out, {game: _name_and_max_score(game) for game in config.games}, known)
    planned = folder.as_begun(planned)
    from hexjax.training.parts import Parts, resolved  # here, since a job must start without JAX

    distinct = {(run.config.agent, run.config.reward, run.variant): run for run in planned}
    for run in distinct.values():
        resolved(run.config, Parts(**parts), run.config)  # a wrong name would fail every run

    before = list(map(folder.result, planned))
    wanted = [(run, now) for run, now in zip(planned, before, strict=True) if now.state != "done"]
    if cluster.launcher != "none":
        _require_readers([run.config for run, _ in wanted])
        _announce(wanted, len(planned), cluster, is_listed=dry_run)
    if dry_run:
        return Results(tuple(before))
    work = {
        run.name: functools.partial(
            _train, find_game(run.game).resolve(), out / run.name, run.config, parts
        )
        for run, _ in wanted
    }
    with folder.jobs.claimed():
        try:
            folder.jobs.run(work, cluster)
        finally:
            results = Results(tuple(map(folder.result, folder.as_begun(planned))))
            export(results, out)
    return results


def _with_parts(run: Planned, parts: dict[str, Any]) -> Planned:
    """Named after the parts that it is given, so that other parts make other runs."""
    names = {key: name_of(part) for key, part in parts.items() if part and key != "callback"}
    settings: Any = {key: name for key, name in names.items() if key != "algorithm"}
    labels = [run.variant, *(f"{key}={name}" for key, name in names.items() if key != "reward")]
    config = dataclasses.replace(run.config, **settings)
    return run._replace(config=config, variant=" ".join(labels).strip())


def _name_and_max_score(game: str) -> tuple[str, int]:
    with Game(game, valid_actions="off") as opened:
        return known_name(opened.story), opened.info.max_score


def _require_readers(configs: list[TrainConfig]) -> None:
    """A mistyped path would fail every run. A name on the hub is not looked up."""
    for name in {config.qa_model for config in configs if config.graph == "qa"}:
        if name.startswith(("/", ".", "~")) and not expanded(name).is_dir():
            raise UserError(f"there is no model folder at {name}; check qa-model")


def _announce(
    wanted: list[tuple[Planned, RunResult]], total: int, cluster: Cluster, is_listed: bool
) -> None:
    if not wanted:
        _log.info("0 of %s runs are to go", total)
        return
    hours = [run.cpu_seconds(now.env_steps) / 3600 for run, now in wanted]
    for (run, now), own in zip(wanted, hours, strict=True) if is_listed else ():
        _log.info(
            "%s: %s, %s steps, about %.1f h", run.name, now.state, f"{run.config.steps:,}", own
        )
    slots = cluster.slots if cluster.launcher == "local" else cluster.parallel or len(hours)
    waiting = max([sum(hours) / slots, *hours])
    _log.info(
        "%s of %s runs are to go: very roughly %.1f CPU-hours, or %.1f hours with %s at once",
        *(len(wanted), total, sum(hours), waiting, slots),
    )


def _train(game: Path, out: Path, config: TrainConfig, parts: dict[str, Any]) -> dict[str, Any]:
    from hexjax.experiment import train

    commit = runs.source_commit()
    train(game, out, config, **parts)
    return {"commit": commit}


class _Folder:
    def __init__(
        self, path: Path, games: dict[str, tuple[str, int]], known: tuple[RunResult, ...]
    ) -> None:
        self._path, self._games, self._known = path, games, known
        self.jobs = Jobs(path / "jobs")

    def as_begun(self, planned: list[Planned]) -> list[Planned]:
        """With the settings of each cell's runs so far, so that its seeds never differ in them."""
        cells = [run._replace(config=_unseeded(run.config)) for run in planned]
        begun: dict[Planned, TrainConfig] = {}
        for run, cell in zip(planned, cells, strict=True):
            try:
                saved = _stored(self._path / run.name).settings(TrainConfig)
            except UserError:  # it has not begun, or `result` tells of its damage
                continue
            changed = ", ".join(n for n in differences(saved, run.config) if n in run.given)
            if changed:
                raise UserError(
                    f"{self._path / run.name} has other settings ({changed}); use another --out"
                )
            begun.setdefault(cell, saved)
        return [
            run._replace(config=_continued(begun.get(cell, run.config), run.config))
            for run, cell in zip(planned, cells, strict=True)
        ]

    def result(self, planned: Planned) -> RunResult:
        (name, most), config = self._games[planned.game], planned.config
        for run in self._known:
            is_same = (run.game, run.variant) == (name, planned.variant) and all(
                getattr(run.config, axis) == getattr(config, axis)
                for axis in ("agent", "reward", "seed", "steps")
            )
            if is_same and run.state == "done" and not differences(run.config, config):
                return run
        status, summary, curve = self.jobs.status(planned.name), {}, []
        if (self._path / planned.name / "config.json").exists():
            try:
                stored = _stored(self._path / planned.name)
                stored.settings(TrainConfig)
                summary, curve = stored.summary(), _curve(stored)
            except (UserError, TypeError, ValueError, KeyError) as error:
                return RunResult(
                    name, config, "failed", most, error=str(error), variant=planned.variant
                )
        search = summary.get("search")  # the explorer ends within its budget
        spent = search["finished_budget"] if search else summary.get("env_steps", 0)
        if spent >= config.steps + config.window * config.environments:
            config = dataclasses.replace(config, steps=spent)  # it went further
        is_done = spent >= config.steps
        state = "done" if is_done else status["state"].replace("done", "stopped")
        return RunResult(
            name,
            config,
            state,
            most,
            env_steps=summary.get("env_steps", 0),
            mean_score=summary.get("mean_score"),
            max_score=summary.get("max_score"),
            error=None if is_done else status.get("error"),
            commit=status.get("commit"),
            hardware=summary.get("device"),
            cpu_seconds=status.get("cpu_seconds"),
            curve=tuple(curve),
            variant=planned.variant,
        )


def _stored(folder: Path) -> runs.Run:
    from hexjax.training.migrations import KIND

    return runs.reading(folder, KIND)


def _unseeded(config: TrainConfig) -> TrainConfig:
    return dataclasses.replace(config, seed=0)


def _continued(saved: TrainConfig, wanted: TrainConfig) -> TrainConfig:
    free = ("seed", "steps", "workers", "checkpoint_seconds", "qa_model")
    return dataclasses.replace(saved, **{name: getattr(wanted, name) for name in free})


def _curve(run: runs.Run) -> list[tuple[int, float]]:
    points = [(line["env_steps"], line["mean_score"]) for line in run.metrics()]
    spaced = points[:: -max(1, len(points) // _CURVE_POINTS)][::-1]
    return [(steps, round(score, 2)) for steps, score in spaced if score is not None]
