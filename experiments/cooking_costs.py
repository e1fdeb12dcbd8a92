"""What it costs to train on cooking, and to play level 4 with tested reasons.

python experiments/cooking_costs.py RUN [--steps 50000] [--episodes 1000]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tyro
from recording import record, time_command


def main(run: Path, /, steps: int = 50_000, episodes: int = 1000) -> None:
    bench = [sys.executable, "-m", "hexjax", "bench", "cooking", f"--steps={steps}", "--json"]
    training = json.loads(subprocess.check_output(bench))
    with tempfile.TemporaryDirectory() as out:
        flags = "--game=cooking-4", f"--episodes={episodes}", f"--out={out}"
        playing = time_command("hexjax", "evaluate", str(run), *flags)
    record("cooking_costs", training=training, playing=playing | {"episodes": episodes})


if __name__ == "__main__":
    tyro.cli(main)
