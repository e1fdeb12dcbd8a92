"""A bAbI task: accuracy, and whether the top-ranked sentences are the supporting facts.

python experiments/babi.py qa1 --train qa1_..._train.txt --test qa1_..._test.txt
"""

import dataclasses
from pathlib import Path

import tyro
from recording import record_table

import memjax
from runjax import statistics
from runjax.devices import prepare_process


def main(task: str, /, train: Path, test: Path, seeds: int = 10) -> None:
    prepare_process()
    config = dataclasses.replace(memjax.BABI, seeds=seeds)
    model = memjax.fit(train, test, Path("runs") / f"babi-{task}", config, file_format="babi")
    questions, rows = memjax.read_babi(train), []
    for tested in model.summary["seeds"]:
        dev = model.examine(model.split(questions, seed=tested["seed"])["dev"], seed=tested["seed"])
        table = {"accuracy": {"test": tested["test_accuracy"]} | tested["controls"]}
        for pick in ("weights_best", "votes_best", "last", "longest", "random"):
            on_dev = dev.rationales_found(dev.picks()[pick])["supporting"]
            table[pick] = tested["picks"][pick] | {"supporting on dev": on_dev}
        rows.append(table)
    record_table(
        f"babi_{task}",
        rows,
        {},
        test_by_seed=[statistics.percent(row["accuracy"]["test"]) for row in rows],
        config=dataclasses.asdict(config),
    )


if __name__ == "__main__":
    tyro.cli(main)
