"""`memjax tmaze` for one seed from a cold start: the default, and the README's short corridor.

python experiments/tmaze_speed.py
"""

import json
import tempfile
from pathlib import Path

from recording import record, time_command

FLAGS = {"short": ["--corridor=4", "--max-steps=7", "--hidden-size=32"], "default": []}


def timed(flags: list[str]) -> dict:
    with tempfile.TemporaryDirectory() as out:
        figures = time_command("memjax", "tmaze", f"--out={out}", *flags)
        scores = json.loads((Path(out) / "summary.json").read_text())["mean"]
    return {"flags": flags} | figures | scores


if __name__ == "__main__":
    record("tmaze_speed", **{name: timed(flags) for name, flags in FLAGS.items()})
