"""Writes what `memjax bench` measures to experiments/results/memjax-speed.json."""

import json
import subprocess
import sys
from pathlib import Path

from memjax.bench.table import format_benchmark

HERE = Path(__file__).resolve().parent
BENCH = "import sys, memjax.cli; sys.exit(memjax.cli.main(['bench', '--json']))"

if __name__ == "__main__":
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=HERE, text=True)
    measured = json.loads(subprocess.check_output([sys.executable, "-c", BENCH]))
    result = {"commit": commit.strip()} | measured
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / "memjax-speed.json").write_text(json.dumps(result, indent=1) + "\n")
    print(format_benchmark(result))
