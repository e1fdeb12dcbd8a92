"""Table 1 of La Rosa et al. (2020): accuracy on the Story Cloze Test, with controls.

python experiments/cloze_table1.py --train VALIDATION.csv --test TEST.csv
"""

import dataclasses

import tyro
from recording import record_table
from story_cloze import Files

PAPER = {"dnc": {"test": 72.1, "bypass_zeroed": 68.8}}

if __name__ == "__main__":
    files = tyro.cli(Files)
    runs = {"dnc": files.fit(), "lstm": files.fit("cloze-lstm", model="lstm")}
    seeds = [
        {
            model: {"dev": row["dev_accuracy"], "test": row["test_accuracy"]} | row["controls"]
            for model, row in zip(runs, rows, strict=True)
        }
        for rows in zip(*(run.summary["seeds"] for run in runs.values()), strict=True)
    ]
    record_table(
        "cloze_table1",
        seeds,
        PAPER,
        test_by_seed=[row["dnc"]["test"] for row in seeds],
        config=dataclasses.asdict(runs["dnc"].config),
    )
