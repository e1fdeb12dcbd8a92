"""The cost of `hexjax train`, `evaluate` and `explain`, with default settings and cold caches.

python experiments/training_speed.py [--games zork1] [--steps 300000] [--beside CHECKOUT]

`--beside` times another checkout's code at the same time, so that a busy spell slows both alike.
"""

import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tyro
from recording import record, time_command


def measure(game: str, steps: int, checkout: Path | None, keep: Path | None) -> dict:
    with tempfile.TemporaryDirectory() as out:
        flags = f"--out={out}", f"--steps={steps}"
        cost = time_command("hexjax", "train", game, *flags, checkout=checkout)
        summary = json.loads(Path(out, "summary.json").read_text())
        lines = list(map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines()))
        later = {
            command: time_command("hexjax", command, out, checkout=checkout)
            for command in ("evaluate", "explain")
        }
        if keep:
            shutil.copytree(out, keep / game)
    marks = lines[0], lines[len(lines) // 10], lines[-1]  # the first update compiles
    return cost | {
        **later,
        "mean_score": summary["mean_score"],
        "seconds_by_steps": {line["env_steps"]: line.get("seconds") for line in marks},
    }


def main(
    games: tuple[str, ...] = ("zork1", "detective", "ludicorp"),
    steps: int = 60_000,
    beside: Path | None = None,
    keep: Path | None = None,
) -> None:
    for game in games:
        with ThreadPoolExecutor() as pool:
            timing = beside and pool.submit(measure, game, steps, beside, None)
            own, other = measure(game, steps, None, keep), timing and timing.result()
        record(f"training_speed_{game}_{steps}", **own, beside=other)


if __name__ == "__main__":
    tyro.cli(main)
