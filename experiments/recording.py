"""Writing a result file with what is needed to trace it."""

import json
import subprocess
from pathlib import Path
from typing import Any

from runjax.devices import describe_device
from runjax.files import write_json
from runjax.runs import library_versions

_HERE = Path(__file__).parent
_COMMIT = subprocess.run(  # read at the start, since the checkout may move on during a long run
    ["git", "describe", "--always", "--dirty"], cwd=_HERE, capture_output=True, text=True
).stdout.strip()


def record(name: str, **figures: Any) -> None:
    """Writes and prints `results/<name>.json`."""
    result = {"commit": _COMMIT, "hardware": describe_device(), "versions": library_versions()}
    write_json(_HERE / "results" / f"{name}.json", result | figures)
    print(json.dumps(figures, indent=2))
