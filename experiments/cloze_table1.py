"""Table 1 of La Rosa et al. (2020): accuracy on the Story Cloze Test, with controls.

python experiments/cloze_table1.py --train VALIDATION.csv --test TEST.csv
"""

import dataclasses

import tyro
from recording import record_table
from story_cloze import Files

PAPER = {"dnc": {"test": 72.1, "bypass_zeroed": 68.8}}

if __name__ == "__main__":
    model = tyro.cli(Files).fit()
    seeds = [
        {"dnc": {"dev": row["dev_accuracy"], "test": row["test_accuracy"]} | row["controls"]}
        for row in model.summary["seeds"]
    ]
    by_seed, config = [row["dnc"]["test"] for row in seeds], dataclasses.asdict(model.config)
    record_table("cloze_table1", seeds, PAPER, test_by_seed=by_seed, config=config)
