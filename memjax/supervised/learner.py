"""Supervised training of a reader: all seeds in one compiled step, and the best epoch on dev."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.core import Params
from memjax.supervised.examination import Examination, Scores
from memjax.supervised.readers import Reader
from memjax.supervised.split import Split
from memjax.training import Metrics, Seeds, unstack
from runjax.precision import at_precision

# The chain reader draws an example less often once it is answered, to dwell on the hard ones.
_ANSWERED_LOSS, _LEAST_PRIORITY = 0.03, 0.15
_TOPS = (10, 25)  # cells whose votes the paper's figure 6 counts


class LearnerState(struct.PyTreeNode):
    """Everything that one seed needs to go on."""

    params: Params
    average: Params  # the running mean of `params`, which is what gets evaluated
    optimizer: optax.OptState
    updates: Array  # []
    key: Array


class TrainState(struct.PyTreeNode):
    """A learner, and its best epoch so far."""

    learner: LearnerState
    best: Params
    best_epoch: Array  # [], how many epochs had been trained
    best_dev: Array  # [2], its accuracy or R², and its loss
    losses: ArrayLike | None  # [E], of each example when it was last trained on


class SupervisedLearner:
    """Every array of a `TrainState` has this process's seeds as its leading axis."""

    def __init__(
        self, reader: Reader, data: Sequences, table: StepTable, sequences: np.ndarray | None = None
    ) -> None:
        self.reader, self.config, self.data, self.table = reader, reader.config, data, table
        self.seeds, self.split = Seeds(self.config), Split(data.lengths, self.config, sequences)
        self.measure = "r2" if reader.regresses else "accuracy"
        self._shared_table = self.seeds.share(table)
        self._optimizer = optax.chain(
            optax.clip_by_global_norm(self.config.max_gradient_norm),
            optax.adamw(self.config.learning_rate, weight_decay=self.config.weight_decay),
        )
        self._update = jax.jit(jax.vmap(self._learn, (0, 0, 0, None)))

    def init(self) -> TrainState:
        def init(seed: Array) -> TrainState:
            params_key, key = jax.random.split(jax.random.key(seed))
            params = self.reader.init(params_key)
            learner = LearnerState(params, params, self._optimizer.init(params), jnp.int32(0), key)
            losses = jnp.ones(len(self.data)) if self.config.model == "chain" else None
            return TrainState(learner, params, jnp.int32(0), jnp.float32([-1e30, 0]), losses)

        return self.seeds.split(jax.jit(jax.vmap(init))(self.seeds.own))

    def epoch(
        self, state: TrainState, done: int, stop: threading.Event | None = None
    ) -> tuple[TrainState, int, Metrics] | None:
        """One pass over the data and a look at dev; None if `stop` was set meanwhile."""
        learner, results = state.learner, []
        losses = None if state.losses is None else np.array(state.losses)
        priorities = None if losses is None else (losses / _ANSWERED_LOSS).clip(_LEAST_PRIORITY, 1)
        batches = list(self.split.batches(self.seeds.own, done, priorities))
        for indices, weights, steps in batches:
            if stop is not None and stop.is_set():
                return None
            batch = self.seeds.split((self.data.take(indices, steps), weights))
            learner, result = self._update(learner, *batch, self._shared_table)
            results.append(result)
        indices, weights = (np.hstack([batch[at] for batch in batches]) for at in (0, 1))
        loss, score = np.concatenate(jax.device_get(results), axis=-1).swapaxes(0, 1)
        if losses is not None:
            np.put_along_axis(losses, indices, loss, axis=1)
        rows = list(map(self._evaluate, self.seeds.own, unstack(learner.average)))
        metrics = {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}
        metrics["loss"] = np.average(loss, 1, weights)
        metrics[f"train_{self.measure}"] = np.average(score, 1, weights)
        dev = np.stack([metrics[f"dev_{self.measure}"], metrics["dev_loss"]], axis=1)
        is_better = _score(dev) > _score(np.asarray(state.best_dev))
        best, epochs, best_dev = jax.tree.map(
            lambda new, old: jax.vmap(jnp.where)(is_better, new, old),
            (learner.average, np.full(len(dev), done + 1, np.int32), dev),
            (state.best, state.best_epoch, state.best_dev),
        )
        return TrainState(learner, best, epochs, best_dev, losses), done + 1, metrics

    def _evaluate(self, seed: int, params: Params) -> Scores:
        """The figures on dev, and a point of the paper's figure 6 on some training examples."""

        def examine(indices: np.ndarray) -> Examination:
            return Examination(self.reader, params, self.data.take(indices), self.table, _TOPS)

        dev = examine(self.split.dev(seed))
        row: Scores = {f"dev_{self.measure}": dev.accuracy, "dev_loss": dev._loss}
        row["parameter_norm"] = float(optax.tree.norm(params))
        if not (self.config.tracked_examples and self.reader.has_memory):
            return row
        sample = examine(self.split.train(seed)[: self.config.tracked_examples])
        picks = {name: each for name, each in sample.picks().items() if "votes" not in name}
        for top in _TOPS:
            votes = sample.relevance("votes", top)
            picks |= {f"votes_{top}_best": votes, f"votes_{top}_worst": -votes}
        for name, relevance in picks.items():
            row |= {f"{name}_{test}": score for test, score in sample.reproduced(relevance).items()}
        return row | {"coverage": float(sample.disagrees.mean())}

    @at_precision
    def _learn(
        self, learner: LearnerState, batch: Sequences, weights: Array, table: StepTable
    ) -> tuple[LearnerState, Array]:
        """One update of one seed, and each example's [2, B] loss and score."""
        config, reader = self.config, self.reader
        key, batch_key = jax.random.split(learner.key)

        def logits_of(params: Params, example: Sequences, key: Array) -> Array:
            input_key, bypass_key = jax.random.split(key)
            steps = reader.embed(params, example, table)
            steps = steps.with_dropout(input_key, config.input_dropout, config.step_dropout)
            return reader.run(params, steps, bypass_key)[0]

        def loss(params: Params) -> tuple[Array, Array]:
            keys = jax.random.split(batch_key, len(weights))
            logits = jax.vmap(logits_of, (None, 0, 0))(params, batch, keys)
            if reader.regresses:  # the labels have a variance of 1, so the scores average to R²
                losses = jnp.square(logits[:, 0] - batch.labels)
                scores = 1 - losses
            else:
                losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels)
                scores = logits.argmax(axis=1) == batch.labels
            return (losses * weights).mean(), jnp.stack([losses, scores])

        gradients, result = jax.grad(loss, has_aux=True)(learner.params)
        changes, optimizer = self._optimizer.update(gradients, learner.optimizer, learner.params)
        params, updates = optax.apply_updates(learner.params, changes), learner.updates + 1
        # Early on the mean is over the last tenth or so, lest the random start linger in it.
        rate = jnp.maximum(1 - config.averaging, 10 / (9 + updates))
        average = optax.incremental_update(params, learner.average, rate)
        return LearnerState(params, average, optimizer, updates, key), result


def _score(dev: np.ndarray) -> np.ndarray:
    """From [seeds, 2] accuracy and loss. The loss only breaks ties."""
    return dev[:, 0] - np.float32(1e-4) * np.tanh(dev[:, 1])
