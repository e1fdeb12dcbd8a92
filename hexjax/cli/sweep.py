"""`hexjax sweep`."""

from pathlib import Path

import hexjax
from hexjax.sweeps.jobs import Cluster
from hexjax.sweeps.plan import SweepConfig
from runjax import UserError
from runjax.cli import Flags, Switch
from runjax.terminal import say


def sweep(
    out: Path,
    config: Flags[SweepConfig],
    cluster: Flags[Cluster],
    dry_run: Switch = False,
    json: Switch = False,
) -> None:
    """Train games x agents x settings x seeds, and set the scores beside the paper's.

    Args:
        out: The folder for all runs and the tables. The same command goes on where it was.
        dry_run: Only list the runs, and say about how long they take.
        json: Print the results as JSON.
    """
    results = hexjax.sweep(out, config, cluster, dry_run=dry_run)
    if json:
        print(results.to_json(), end="")
    elif not dry_run:
        results.table().print()
        say(f"results.json, table.md, table.tex, seeds.csv and curves.pdf are in {out}")
    if not dry_run and (failed := sum(run.state == "failed" for run in results.runs)):
        raise UserError(f"{failed} of the runs failed; their logs are in {out / 'jobs'}")
