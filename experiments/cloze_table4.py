"""Table 4 of La Rosa et al. (2020): explanations under random parameters and shuffled labels.

python experiments/cloze_table4.py --train VALIDATION.csv --test TEST.csv
"""

import dataclasses

import numpy as np
import tyro
from recording import record_table
from story_cloze import Files

import memjax
from memjax.learning.predictor import Predictor
from memjax.learning.supervised import Supervised, unstack
from memjax.tasks.encoding import Encoder
from memjax.tasks.reader import Reader

PAPER = {
    "random parameters": {"accuracy": 50.8, "votes_worst": 55.4},
    "shuffled labels": {"accuracy": 58.6, "votes_worst": 62.8},
}
LEARNT_BY_HEART = 0.95
MOST_EPOCHS = 50


def row_of(model: memjax.Classifier, tests: list, seed: int, params: dict) -> dict:
    examination = dataclasses.replace(model, params={seed: params}).examine(tests)
    picks = {
        pick: examination.reproduced(relevance)["alone_disagreeing"]
        for pick, relevance in examination.picks().items()
    }
    return {"accuracy": examination.accuracy, "coverage": examination.disagrees.mean()} | picks


def untrained_and_misled(config: memjax.FitConfig, stories: list) -> tuple[list, list, int]:
    """Each seed's parameters before training, and once all have learnt shuffled labels."""
    # Regularising would only delay the memorising that this test needs.
    config = dataclasses.replace(config, input_dropout=0, step_dropout=0, averaging=0)
    data, table = Encoder.fit(stories, config.vectors, config.input_scale).encode(stories)
    data = data.replace(labels=np.random.default_rng(0).permutation(data.labels))
    predictor = Predictor(Reader.create(config.dnc, memjax.SIMPLIFIED, 1, config.isolate_chunks))
    training = Supervised(config, predictor, data, table)
    state = start = training.init()
    for epoch in range(MOST_EPOCHS):
        state, epochs, metrics = training.epoch(state, epoch)
        if metrics["train_accuracy"].min() > LEARNT_BY_HEART:
            return unstack(start.learner.params), unstack(state.learner.params), epochs
    raise SystemExit(f"the shuffled labels were not learnt in {MOST_EPOCHS} epochs")


if __name__ == "__main__":
    files = tyro.cli(Files)
    model, (stories, tests) = files.fit(), map(memjax.read_cloze, (files.train, files.test))
    untrained, misled, epochs = untrained_and_misled(model.config, stories)
    seeds = [
        {
            "random parameters": row_of(model, tests, seed, untrained[index]),
            "shuffled labels": row_of(model, tests, seed, misled[index]),
        }
        for index, seed in enumerate(model.params)
    ]
    record_table("cloze_table4", seeds, PAPER, epochs_on_shuffled_labels=epochs)
