"""`hexjax train --graph qa` from a cold start: its time, its memory and its score.

python experiments/qa_training.py detective --steps 20000
"""

import json
import tempfile
from pathlib import Path

import tyro
from recording import record, time_command

from hexjax.language.config import DEFAULT_READER


def main(game: str, /, steps: int = 20_000, model: str = DEFAULT_READER) -> None:
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--out={out}", f"--steps={steps}", "--graph=qa", f"--qa-model={model}"]
        figures = time_command("hexjax", "train", game, *flags)
        lines = list(map(json.loads, (Path(out) / "metrics.jsonl").read_text().splitlines()))
    scored = [line for line in lines if line["mean_score"] is not None]
    shown = [*scored[:-1:16], *scored[-1:]]
    curve = {line["env_steps"]: round(line["mean_score"], 1) for line in shown}
    record(f"{game}_qa", model=model, **figures, mean_score_by_steps=curve)


if __name__ == "__main__":
    tyro.cli(main)
