"""bAbI: each task's error, and how often each explainer puts just the supporting facts on top.

python experiments/babi.py FOLDER
python experiments/babi.py FOLDER --augment

Errors are over all test questions, as the published ones are. The explainers are compared on the
right answers to every third question.
"""

import dataclasses
import random
import re
import time
from pathlib import Path

import numpy as np
import tyro
from recording import record

import memjax
from runjax import statistics
from runjax.devices import prepare_process

COPIES = 4
KINDS = [
    ["Mary", "John", "Sandra", "Daniel"],
    ["apple", "football", "milk"],
    ["bathroom", "bedroom", "garden", "hallway", "kitchen", "office"],
]


def renamed(example: memjax.Example, rng: random.Random) -> memjax.Example:
    """With people, things and rooms shuffled. It keeps its `sequence`, and so its side of dev."""
    new = {a: b for kind in KINDS for a, b in zip(kind, rng.sample(kind, len(kind)), strict=True)}
    *chunks, question, label = (
        re.sub(r"\w+", lambda word: new.get(word[0], word[0]), text)
        for text in (*example.parts, example.label)
    )
    return dataclasses.replace(example, chunks=chunks, question=question, label=label)


def by_task(model: memjax.Classifier, questions: list[memjax.Example], seed: int) -> dict:
    is_right = np.equal(model.predict(questions, seed=seed), [each.label for each in questions])
    tasks = np.array([each.group for each in questions])
    sample = model.examine(questions[::3], seed=seed)
    relevances = {name: sample.relevance(name) for name in ("weights", "leave-one-out", "gradient")}
    relevances["as explained"] = np.stack([verdict.relevance for verdict in sample.verdicts()])
    supports = np.zeros_like(sample.has_chunk)
    for row, each in zip(supports, questions[::3], strict=True):
        row[list(each.rationale)] = True
    others = sample.has_chunk & ~supports
    found = {
        name: each.min(1, where=supports, initial=np.inf)
        > each.max(1, where=others, initial=-np.inf)
        for name, each in relevances.items()
    }
    return {
        task: {"error": 1 - is_right[tasks == task].mean()}
        | {name: hit[(is_right & (tasks == task))[::3]].mean() for name, hit in found.items()}
        for task in dict.fromkeys(tasks.tolist())
    }


def main(folder: Path, /, augment: bool = False, seeds: int = 3) -> None:
    """`augment` adds renamed copies of task 3's training questions."""
    prepare_process()
    name, rng = "babi_augmented" if augment else "babi", random.Random(0)
    train, test = (memjax.read_babi(folder, split=split) for split in ("train", "test"))
    train += [renamed(each, rng) for each in train * COPIES * augment if each.group == "qa3"]
    out, start = Path("runs") / name, time.process_time()
    is_resumed = out.exists()
    model = memjax.fit(train, test, out, dataclasses.replace(memjax.BABI, seeds=seeds))
    cpu_seconds = None if is_resumed else round(time.process_time() - start)
    tasks = [by_task(model, test, seed) for seed in model.params]
    kept = ("seed", "best_epoch", "dev_accuracy", "controls", "overall", "verdicts")
    record(
        name,
        cpu_seconds=cpu_seconds,
        train_examples=len(train),
        config=dataclasses.asdict(model.config),
        tasks=statistics.mean(tasks),
        seeds=[
            {key: row[key] for key in kept} | {"mean_of_tasks": statistics.mean([*own.values()])}
            for row, own in zip(model.summary["seeds"], tasks, strict=True)
        ],
    )


if __name__ == "__main__":
    tyro.cli(main)
