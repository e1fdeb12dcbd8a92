"""Fine-tuning with accumulated gradients, in a run folder from which it resumes exactly."""

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array

from hexjax.language.config import TuneConfig
from hexjax.language.padding import Tokens, by_padded_length, pad
from hexjax.language.transformer import Params
from runjax import DivergedError, checkpoints, runs
from runjax.loops import run_chunks
from runjax.progress import progress_bar

Loss = Callable[[Params, dict[str, Array], Array], Array]
"""From parameters, a padded batch and a dropout key to [B] losses, which are 0 for padding."""
_Totals = tuple[Array, Params]  # of losses and of gradients
_FINAL_RATE_SHARE = 0.05


class TrainState(struct.PyTreeNode):
    params: Params
    optimizer: optax.OptState


class Batches:
    """An endless series of batches of like lengths, in which each epoch holds every sequence."""

    def __init__(self, sequences: Sequence[Tokens], config: TuneConfig) -> None:
        self._sequences, self._config = sequences, config
        self._groups = by_padded_length(sequences, config.max_length)
        self._epoch = functools.lru_cache(1)(self._shuffled)
        self.per_epoch = len(self._epoch(0))

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        epoch, place = divmod(number, self.per_epoch)
        length, indices = self._epoch(epoch)[place]
        return pad([self._sequences[index] for index in indices], self._config.batch_size, length)

    def _shuffled(self, epoch: int) -> list[tuple[int, np.ndarray]]:
        rng, size = np.random.default_rng([self._config.seed, epoch]), self._config.batch_size
        batches = [
            (length, indices)
            for length, group in self._groups.items()
            for indices in np.split(rng.permutation(group), range(size, len(group), size))
        ]
        return [batches[index] for index in rng.permutation(len(batches))]


def learning_rate(config: TuneConfig, done: Array) -> Array:
    """For the update that follows `done` others."""
    knots = jnp.array([-1, config.warmup_steps, max(config.decay_steps, config.steps)])
    return config.learning_rate * jnp.interp(done, knots, jnp.array([0, 1, _FINAL_RATE_SHARE]))


def tune(
    run: runs.Run, params: Params, loss: Loss, batches: Batches, config: TuneConfig, shown: bool
) -> tuple[Params, int]:
    """The parameters after `config.steps` updates, or after more if the run has had more.

    The buffers of `params` are used up.
    """
    adam = optax.adam(functools.partial(learning_rate, config))
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), adam)
    learner, done = TrainState(params, optimizer.init(params)), 0
    if saved := checkpoints.resume(run, learner):
        learner, done = saved.arrays, saved.step

    @functools.partial(jax.jit, donate_argnums=0)
    def accumulate(
        totals: _Totals, params: Params, batch: dict[str, Array], number: int
    ) -> _Totals:
        key = jax.random.fold_in(jax.random.key(config.seed), number)
        more = jax.value_and_grad(lambda params: loss(params, batch, key).sum())(params)
        return optax.tree.add(totals, more)

    @functools.partial(jax.jit, donate_argnums=0)
    def apply(learner: TrainState, gradients: Params, count: int) -> tuple[TrainState, Array]:
        gradients = optax.tree.scale(1 / count, gradients)
        updates, moments = optimizer.update(gradients, learner.optimizer)
        moved = TrainState(optax.apply_updates(learner.params, updates), moments)
        return moved, optax.tree.norm(gradients)

    def update(_: object) -> None:
        nonlocal learner, done
        totals, count = (jnp.zeros(()), optax.tree.zeros_like(learner.params)), 0
        for number in range(done * config.accumulation, (done + 1) * config.accumulation):
            batch = batches[number]
            totals = accumulate(totals, learner.params, batch, number)
            count += int(batch["mask"].any(axis=1).sum())
        learner, norm = apply(learner, totals[1], count)
        done, mean = done + 1, float(totals[0]) / count
        if not math.isfinite(mean + float(norm)):
            raise DivergedError(
                f"the loss stopped being finite at update {done:,}; the last checkpoint is "
                "kept. Try a lower learning rate in another --out"
            )
        run.log({"step": done, "loss": mean, "gradient_norm": float(norm)})
        show(done, f"loss {mean:.3f}")

    def save() -> None:
        checkpoints.save(run, done, learner)

    with progress_bar("updates", config.steps, done, shown=shown) as show:
        run_chunks(update, lambda: done >= config.steps, save, config.checkpoint_seconds)
    return learner.params, done
