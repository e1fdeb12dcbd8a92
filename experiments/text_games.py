"""What table2.py and table3.py share: their runs, their result file and its table in the docs."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Literal

import tyro
from recording import RESULTS, require_committed_code, splice

import hexjax
from hexjax.config.presets import PAPER_AGENTS
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.sweeps.plan import SEEDS, plan
from hexjax.sweeps.results import RunResult
from hexjax.sweeps.scores import Estimate
from runjax import UserError
from runjax.cli import run_command
from runjax.files import write_text
from runjax.tables import markdown_table

_ALL = {"game+im": ("hex-rl",), "game": PAPER_AGENTS}
_LOCAL = hexjax.Cluster()


def table(results: hexjax.Results) -> str:
    """A row for each game and a column for each agent, with the published figure in brackets."""

    def cell(estimate: Estimate) -> str:
        ours, theirs = str(estimate) or "not run", estimate.published
        return ours if theirs is None else f"{ours} [{theirs:.1f}]"

    columns = results.columns
    rows = [[game, *(cell(results.scores(game, c)[0]) for c in columns)] for game in results.games]
    completions = list(map(results.completion, columns))
    for at, title in enumerate(("% completion", "The same, by the best episode")):
        whole = [cell(each[at]) if games == len(PAPER_GAMES) else "" for each, games in completions]
        rows += [[title, *whole]] if any(whole) else []
    seeds = (max(len(results.finished(game, c)) for game in results.games) for c in columns)
    return markdown_table(["Game", *map(", ".join, columns)], [*rows, ["Seeds", *map(str, seeds)]])


def run(name: str, agents_by_reward: dict[str, tuple[str, ...]]) -> None:
    def main(
        protocol: Literal["small", "paper"] = "small",
        games: tuple[str, ...] = PAPER_GAMES,
        agents: tuple[str, ...] = PAPER_AGENTS,
        rewards: tuple[Literal["game", "game+im"], ...] = ("game+im", "game"),
        seeds: int | None = None,
        first_seed: int = 1,
        steps: int | None = None,
        out: Path = Path("runs"),
        dry_run: bool = False,
        afresh: bool = False,
        cluster: Annotated[hexjax.Cluster, tyro.conf.arg(name="")] = _LOCAL,
    ) -> None:
        """Runs what experiments/results lacks of the table, and adds it there and to the manual.

        Args:
            protocol: `small` is ours. `paper` has the papers' budgets, and takes CPU-months.
            games: These, like --agents, --rewards and --seeds, pick a part of the table.
            first_seed: The defaults were chosen on seed 0.
            steps: Another budget, for a trial. It implies --afresh.
            dry_run: Only say what is left to run, and for how long.
            afresh: Use none of our results, and write only to --out.
        """
        if others := set(games) - set(PAPER_GAMES):
            raise UserError(f"the paper has no {', '.join(others)}; `hexjax sweep` takes any game")
        label = f"text_games_{protocol}" + (f"_{steps}" if steps else "")
        file, folder = RESULTS / f"{label}.json", out / label
        is_recorded = not (afresh or steps)
        whole = hexjax.SweepConfig(
            protocol=protocol,
            steps=steps,
            first_seed=first_seed,
            known=file if is_recorded and file.exists() else None,
        )
        parts = [
            dataclasses.replace(whole, games=games, agents=some, rewards=(reward,), seeds=seeds)
            for reward, own in agents_by_reward.items()
            if reward in rewards and (some := tuple(a for a in own if a in agents))
        ]
        if not parts:
            raise UserError(f"{name} has none of those agents with those rewards")
        if whole.known:
            print(f"Runs that {file} holds count as done; --afresh runs them again.")
        for part in parts if dry_run or len(parts) > 1 else ():
            print(f"{', '.join(part.agents)}, with the reward {part.rewards[0]}:", flush=True)
            hexjax.sweep(folder, part, cluster, dry_run=True)
        if dry_run:
            return
        if is_recorded:
            require_committed_code()
        everything = dataclasses.replace(whole, seeds=max(seeds or 0, SEEDS[protocol]))
        try:
            for part in parts:
                hexjax.sweep(folder, part, cluster)
        finally:
            runs = _merged(everything, parts, folder)
            if is_recorded:
                write_text(file, hexjax.Results(runs).to_json())
                splice("results.md", label, table(hexjax.Results(runs)))
                hexjax.Results(runs).plot().savefig(file.with_suffix(".png"), dpi=80)
                print(f"{file} and docs/results.md are up to date")
            own = [run for run in runs if run.config.agent in agents_by_reward[run.config.reward]]
            hexjax.Results(tuple(own)).write(folder / name)
            print(f"The table, per-seed CSV and curves are in {folder / name}")

    sys.exit(run_command("hexjax", "", {"": main}, None))


def _merged(
    whole: hexjax.SweepConfig, parts: list[hexjax.SweepConfig], folder: Path
) -> tuple[RunResult, ...]:
    """Every cell of both tables: as it stands here, or else as recorded, or else not run.

    At a budget other than the protocol's, there are only the cells that have been asked for.
    """
    tables = [dataclasses.replace(whole, agents=own, rewards=(kind,)) for kind, own in _ALL.items()]
    runs = [
        RunResult(planned.game, planned.config, "waiting", game_max=0)
        for wanted in (parts if whole.steps else tables)
        for planned in plan(wanted)
    ]
    found = [*hexjax.Results.read(whole.known).runs] if whole.known else []
    for part in parts:
        found += hexjax.sweep(folder, part, hexjax.Cluster("none"), dry_run=True).runs
    runs += [run for run in found if run.state != "waiting"]
    return tuple({(run.game, run.column, run.config.seed): run for run in runs}.values())
