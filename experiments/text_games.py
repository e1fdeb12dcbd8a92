"""What table2.py and table3.py share: their runs, their result file and its table in the docs."""

import dataclasses
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import tyro
from recording import RESULTS

import hexjax
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.learning.presets import PRESETS
from hexjax.sweeping.exports import export
from hexjax.sweeping.tables import markdown
from runjax.files import write_text

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
_ALL = {"game+im": ("hex-rl",), "game": tuple(PRESETS)}
_LOCAL = hexjax.Cluster()


def script(name: str, agents_by_reward: dict[str, tuple[str, ...]]) -> Callable[..., None]:
    def main(
        protocol: Literal["small", "paper"] = "small",
        games: tuple[str, ...] = PAPER_GAMES,
        agents: tuple[str, ...] = tuple(PRESETS),
        rewards: tuple[Literal["game", "game+im"], ...] = ("game+im", "game"),
        seeds: int | None = None,
        steps: int | None = None,
        out: Path = Path("runs"),
        dry_run: bool = False,
        cluster: Annotated[hexjax.Cluster, tyro.conf.arg(name="")] = _LOCAL,
    ) -> None:
        """Runs what the result file lacks. --games, --agents, --rewards and --seeds pick a part."""
        logging.basicConfig(format="%(message)s")
        for package in ("hexjax", "runjax"):
            logging.getLogger(package).setLevel(logging.INFO)
        label = f"text_games_{protocol}" + (f"_{steps}" if steps else "")
        file, folder = RESULTS / f"{label}.json", out / label
        whole = hexjax.SweepConfig(
            protocol=protocol, steps=steps, known=file if file.exists() else None
        )
        parts = [
            dataclasses.replace(whole, games=games, agents=some, rewards=(reward,), seeds=seeds)
            for reward, own in agents_by_reward.items()
            if reward in rewards and (some := tuple(a for a in own if a in agents))
        ]
        for part in parts if dry_run or len(parts) > 1 else ():
            hexjax.sweep(folder, part, cluster, dry_run=True)
        if dry_run:
            return
        try:
            for part in parts:
                hexjax.sweep(folder, part, cluster)
        finally:
            _publish(label, _collect(folder, whole, _ALL))
            export(_collect(folder, whole, agents_by_reward), folder / name)
            print(f"The table, per-seed CSV and curves are in {folder / name}")

    return main


def _collect(
    folder: Path, whole: hexjax.SweepConfig, agents_by_reward: dict[str, tuple[str, ...]]
) -> hexjax.Results:
    runs: tuple = ()
    for reward, agents in agents_by_reward.items():
        part = dataclasses.replace(whole, agents=agents, rewards=(reward,))
        runs += hexjax.sweep(folder, part, hexjax.Cluster("none"), dry_run=True).runs
    return hexjax.Results(runs)


def _publish(label: str, results: hexjax.Results) -> None:
    write_text(RESULTS / f"{label}.json", results.to_json())
    place = re.compile(rf"(?<=<!-- {label} -->\n).*?(?=<!-- end -->)", re.S)
    write_text(PAGE, place.sub(lambda _: f"\n{markdown(results)}\n", PAGE.read_text()))
