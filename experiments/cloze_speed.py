"""`memjax cloze` for one seed from a cold start, and then explaining every test story.

python experiments/cloze_speed.py --train VALIDATION.csv --test TEST.csv
"""

import tempfile
import time
from pathlib import Path

import tyro
from recording import record, time_command

import memjax
from runjax.devices import prepare_process


def main(train: Path, test: Path) -> None:
    prepare_process()
    with tempfile.TemporaryDirectory() as out:
        launched = time.time()
        command = time_command(
            "memjax", "cloze", f"--train={train}", f"--test={test}", f"--out={out}"
        )
        # The command goes on to test the model and its explanations, and to write the report.
        command["seconds_until_trained"] = Path(out, "metrics.jsonl").stat().st_mtime - launched
        model = memjax.load(out)
    model.explain(test)  # compiles
    start = time.perf_counter()
    stories = len(model.explain(test))
    record("cloze_speed", **command, stories=stories, explain_seconds=time.perf_counter() - start)


if __name__ == "__main__":
    tyro.cli(main)
