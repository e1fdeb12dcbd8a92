"""`hexjax sweep`: the runs that are still wanted are started, and all are put into tables."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hexjax import worlds
from hexjax.config.training import TrainConfig
from hexjax.games import Game
from hexjax.games.catalogue import known_name
from hexjax.sweeps.jobs import Cluster, Jobs, Status
from hexjax.sweeps.plan import IMMATERIAL, OWN_AXES, Planned, SweepConfig, differences, plan
from hexjax.sweeps.results import Results, RunResult
from hexjax.training.folder import KIND
from runjax import Named, UserError, runs
from runjax.errors import reading_damage
from runjax.files import expanded, require_empty
from runjax.names import is_unnamed, name_of, require_named, unwrapped
from runjax.settings import given_or

Part = Any  # as `hexjax.train` takes it, whose types would load JAX
_CURVE_POINTS = 25
_FREE = (*OWN_AXES, *IMMATERIAL, "optimiser", "qa_model")  # of a run that has begun
_log = logging.getLogger(__name__)


class _Facts(NamedTuple):
    name: str
    source: str
    """What opens it from any folder."""
    max_score: int
    is_story: bool


def _facts_of(game: str) -> _Facts:
    if world := worlds.find_world(game):
        return _Facts(Path(game).stem, world.name, world.highest_score, False)
    with Game(game, valid_actions="off") as opened:
        path = str(opened.story.path.resolve())
        return _Facts(known_name(opened.story), path, opened.info.max_score, True)


def sweep(
    out: str | Path,
    config: SweepConfig | None = None,
    cluster: Cluster | None = None,
    *,
    dry_run: bool = False,
    agent: Part = None,
    extractor: Part = None,
    algorithm: Part = None,
    optimiser: Part = None,
    reward: Part = None,
    callback: Part = None,
) -> Results:
    """Trains what is not yet finished in `out`, and writes the results there.

    On Slurm it returns once the runs are submitted; call it again to collect them. A dry run says
    what would be started, and writes nothing. The parts go to every `hexjax.train`, in its own
    process. One with no importable name must be `Named` before any run is reused.

    A setting that neither `config.settings` nor the protocol chooses stays as in the runs that
    exist, and one that you change is refused. Making it an axis starts new runs.
    """
    config, cluster = given_or(config, SweepConfig()), given_or(cluster, Cluster())
    jobs = Jobs((out := expanded(out).resolve()) / "jobs")
    if not jobs.folder.is_dir():
        require_empty(out)
    if config.known and expanded(config.known).resolve() == out / "results.json":
        raise UserError(f"the sweep would overwrite {config.known}; give --known a copy of it")
    if (reward and config.rewards) or (agent and len(config.agents) > 1):
        raise UserError("give either names in the config or a function of your own, not both")
    given = {"algorithm": algorithm, "optimiser": optimiser, "extractor": extractor}
    given |= {"agent": agent, "reward": reward}
    names = {key: name_of(part) for key, part in given.items() if part is not None}
    # A script's own function would lose its name on the way to another process.
    parts = {key: Named(name, unwrapped(given[key])) for key, name in names.items()}
    parts["callback"] = callback
    planned = plan(config, names)
    is_begun = any(any(out.glob(f"{run.cell}_*/config.json")) for run in planned)
    if is_begun or config.known or cluster.launcher == "slurm":  # which is called again to collect
        for key, name in names.items():
            require_named(key, name, f"reuse the runs of {out}")
    games = {game: _facts_of(game) for game in config.games}
    known = Results.read(config.known).runs if config.known else ()
    planned = _as_begun(out, planned, names)
    _require_runnable(planned, parts, games)

    def result(run: Planned) -> RunResult:
        game = games[run.game]
        unrun = RunResult(game.name, run.config, "waiting", game.max_score, variant=run.variant)
        elsewhere = (each for each in known if each.state == "done" and _is_same(each, unrun))
        return next(elsewhere, None) or result_in(out / run.name, unrun, jobs.status(run.name))

    before = {run: result(run) for run in planned}
    wanted = {run: now for run, now in before.items() if now.state != "done"}
    if cluster.launcher != "none":
        _require_readers(wanted)
        _announce(wanted, len(planned), cluster, is_listed=dry_run)
    if dry_run:
        return Results(tuple(before.values()))
    work = {
        run.name: functools.partial(_train, games[run.game].source, out, run, parts)
        for run in wanted
    }
    with jobs.claimed():
        try:
            jobs.run(work, cluster)
        finally:
            results = Results(tuple(map(result, _as_begun(out, planned, names))))
            results.write(out)
    return results


def _train(game: str, out: Path, run: Planned, parts: Mapping[str, Part]) -> None:
    from hexjax.experiment import train  # here, since a job must start without JAX

    train(game, out / run.name, run.config, **parts)


def _require_runnable(
    planned: Sequence[Planned], parts: Mapping[str, Part], games: Mapping[str, _Facts]
) -> None:
    """A wrong name would fail every run. The check is only traced, and so takes no device."""
    import jax

    from hexjax.training.parts import Parts, resolved

    def check() -> None:
        for run in {run.cell: run for run in planned}.values():
            resolved(run.config, Parts.given(**parts), games[run.game].is_story)

    jax.eval_shape(check)


def _require_readers(wanted: Iterable[Planned]) -> None:
    """A mistyped path would fail every run. A name on the hub is not looked up."""
    for name in {run.config.qa_model for run in wanted if run.config.graph == "qa"}:
        if name.startswith(("/", ".", "~")) and not expanded(name).is_dir():
            raise UserError(f"there is no model folder at {name}; check qa-model")


def _announce(
    wanted: Mapping[Planned, RunResult], total: int, cluster: Cluster, is_listed: bool
) -> None:
    hours = {run: run.cpu_seconds(now.env_steps) / 3600 for run, now in wanted.items()}
    for run, now in wanted.items() if is_listed else ():
        cost = f"about {_duration(hours[run])}"
        _log.info(f"{run.name}: {now.state}, {run.config.steps:,} steps, {cost}")
    told = f"{len(wanted)} of {total} runs are to go"
    if wanted:
        slots = cluster.slots if cluster.launcher == "local" else cluster.parallel or len(hours)
        work = sum(hours.values())
        waiting = _duration(max(work / slots, *hours.values()))
        told += f": very roughly {_duration(work)} of CPU time, or {waiting} with {slots} at once"
    _log.info(told)


def _duration(hours: float) -> str:
    return f"{hours:,.1f} h" if hours >= 1 else f"{math.ceil(60 * hours)} min"


def _as_begun(out: Path, planned: Sequence[Planned], parts: Mapping[str, str]) -> list[Planned]:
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
    continued = []
    for run in planned:
        own = {name: getattr(run.config, name) for name in _FREE}
        config = dataclasses.replace(begun.get(run.cell, run.config), **own)
        continued.append(run._replace(config=config))
    return continued


def result_in(folder: Path, unrun: RunResult, status: Status) -> RunResult:
    """`unrun`, with what has come of it in its run's `folder`."""
    try:
        with reading_damage(folder):
            return _with_progress(unrun, runs.existing(folder, KIND), status)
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


def _is_same(run: RunResult, other: RunResult) -> bool:
    ours, theirs = ((r.game, r.column, r.config.seed, r.config.steps) for r in (run, other))
    return ours == theirs and not differences(run.config, other.config)
