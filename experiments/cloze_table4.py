"""Table 4 of La Rosa et al. (2020): explanations under random parameters and shuffled labels.

python experiments/cloze_table4.py --train VALIDATION.csv --test TEST.csv
"""

import dataclasses

import numpy as np
import tyro
from recording import record_table
from story_cloze import Files

import memjax
from memjax.data.vectoriser import Vectoriser
from memjax.supervised.examination import Examination
from memjax.supervised.learner import SupervisedLearner
from memjax.supervised.readers import reader_of
from memjax.training import unstack
from runjax.devices import prepare_process
from runjax.progress import progress_bar

PAPER = {
    "random parameters": {"accuracy": 50.8, "votes_worst": 55.4},
    "shuffled labels": {"accuracy": 58.6, "votes_worst": 62.8},
}
LEARNT_BY_HEART = 0.9
MOST_EPOCHS = 50
# Regularising would only delay the memorising that this test needs.
CONFIG = dataclasses.replace(
    memjax.CLOZE, input_scale=1, input_dropout=0, step_dropout=0, averaging=0, learning_rate=0.003
)


def row_of(examination: Examination) -> dict:
    picks = {
        pick: examination.reproduced(relevance)["alone_disagreeing"]
        for pick, relevance in examination.picks().items()
    }
    return {"accuracy": examination.accuracy, "coverage": examination.disagrees.mean()} | picks


def untrained_and_misled(training: SupervisedLearner) -> tuple[list, list, int]:
    """Each seed's parameters before training, and once all have learnt their labels."""
    state = start = training.init()
    with progress_bar("epochs", MOST_EPOCHS) as show:
        for epoch in range(MOST_EPOCHS):
            state, epochs, metrics = training.epoch(state, epoch)
            show(epochs, f"lowest training accuracy {metrics['train_accuracy'].min():.2f}")
            if metrics["train_accuracy"].min() > LEARNT_BY_HEART:
                return unstack(start.learner.params), unstack(state.learner.params), epochs
    raise SystemExit(f"the shuffled labels were not learnt in {MOST_EPOCHS} epochs")


def main(files: Files) -> None:
    prepare_process()
    config = dataclasses.replace(CONFIG, seeds=files.seeds)
    stories, tests = map(memjax.read_cloze, (files.train, files.test))
    vectoriser = Vectoriser.fit(stories, config.vectors, config.input_scale)
    data, table = vectoriser.encode(stories)
    data = data.replace(labels=np.random.default_rng(0).permutation(data.labels))
    reader = reader_of(config, memjax.SIMPLIFIED, vectoriser)
    *models, epochs = untrained_and_misled(SupervisedLearner(reader, data, table))
    tested = vectoriser.knowing(tests).encode(tests)
    seeds = [
        {
            row: row_of(Examination(reader, params, *tested))
            for row, params in zip(PAPER, pair, strict=True)
        }
        for pair in zip(*models, strict=True)
    ]
    record_table("cloze_table4", seeds, PAPER, epochs_on_shuffled_labels=epochs)


if __name__ == "__main__":
    main(tyro.cli(Files))
