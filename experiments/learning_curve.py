"""Trains on one game and keeps the curve of its score. Run it again to resume or extend.

python experiments/learning_curve.py detective --steps 100000
"""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import tyro
from recording import record

import hexjax
from runjax.devices import prepare_process


def main(game: str, /, config: Annotated[hexjax.TrainConfig, tyro.conf.arg(name="")]) -> None:
    prepare_process()
    out = Path("runs") / f"{game}-{config.seed}"
    summary = hexjax.train(game, out, config)
    lines = list(map(json.loads, (out / "metrics.jsonl").read_text().splitlines()))
    every = max(1, len(lines) // 25)
    record(
        f"{game}_curve",
        config=dataclasses.asdict(config),
        summary=dataclasses.asdict(summary),
        mean_score={line["env_steps"]: line["mean_score"] for line in lines[every - 1 :: every]},
    )


if __name__ == "__main__":
    tyro.cli(main)
