"""`hexjax sweep`: the runs that are still wanted are started, and all are put into tables."""

import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hexjax import worlds
from hexjax.games import Game
from hexjax.games.catalogue import known_name
from hexjax.sweeps.folder import as_begun, result_in, taken_over
from hexjax.sweeps.jobs import Cluster, Jobs
from hexjax.sweeps.plan import Planned, SweepConfig, plan
from hexjax.sweeps.results import Results, RunResult
from runjax import Named, UserError
from runjax.files import expanded, require_empty
from runjax.names import name_of, require_named, unwrapped
from runjax.settings import given_or

Part = Any  # as `hexjax.train` takes it, whose types would load JAX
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
    planned = as_begun(out, planned, names)
    _require_runnable(planned, parts, games)

    def result(run: Planned) -> RunResult:
        game = games[run.game]
        unrun = RunResult(game.name, run.config, "waiting", game.max_score, variant=run.variant)
        return taken_over(known, unrun) or result_in(out / run.name, unrun, jobs.status(run.name))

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
            results = Results(tuple(map(result, as_begun(out, planned, names))))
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
        _log.info(f"{run.name}: {now.state}, {run.config.steps:,} steps, about {hours[run]:.1f} h")
    told = f"{len(wanted)} of {total} runs are to go"
    if wanted:
        slots = cluster.slots if cluster.launcher == "local" else cluster.parallel or len(hours)
        cost = sum(hours.values())
        waiting = max(cost / slots, *hours.values())
        told += f": very roughly {cost:.1f} CPU-hours, or {waiting:.1f} hours with {slots} at once"
    _log.info(told)
