"""Which model's word vectors serve Story Cloze best? The test file plays no part.

python experiments/cloze_vectors.py VALIDATION.csv

A dev share of 187 stories is too small to tell them apart, so every story is held out in turn
from a ridge regression on the difference between its endings' mean vectors.
"""

from pathlib import Path

import numpy as np
import tyro
from recording import record

import memjax
from memjax.data.vectoriser import Vectoriser

MODELS = (
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
)


def held_out_accuracy(stories: list[memjax.Example], model: str) -> float:
    data, table = Vectoriser.fit(stories, model).encode(stories)
    words = table.vectors[table.members[data.branch_rows, 0]]
    endings = words.sum(axis=2) / (data.branch_rows > 0).sum(axis=2)[..., None]
    features, signs = endings[:, 1] - endings[:, 0], 2 * data.labels - 1
    left, values, _ = np.linalg.svd(features, full_matrices=False)
    accuracies = []
    for penalty in np.geomspace(10, 10_000, 7):
        hat = left * (values**2 / (values**2 + penalty)) @ left.T
        without_itself = hat @ signs - hat.diagonal() * signs
        accuracies.append(np.mean(np.sign(without_itself) == signs))
    return float(max(accuracies))


def main(train: Path, /, models: tuple[str, ...] = MODELS) -> None:
    stories = memjax.read_cloze(train, labelled=True)
    record("cloze_vectors", accuracy={name: held_out_accuracy(stories, name) for name in models})


if __name__ == "__main__":
    tyro.cli(main)
