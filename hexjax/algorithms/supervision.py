"""Losses that teach a policy which commands are valid, for one step."""

import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models import Distributions


def multi_hot(ids: Array, size: int) -> Array:
    """[size] True at the `ids` [M], of which -1 is padding."""
    return jnp.zeros(size, bool).at[ids].set(True, mode="drop", wrap_negative_indices=False)


def binary_cross_entropy(log_probabilities: Array, is_valid: Array) -> Array:
    """KG-A2C's loss between a softmax [..., M] and a set [..., M], averaged over M."""
    log_complements = jnp.log1p(1e-6 - jnp.exp(log_probabilities))
    return -jnp.where(is_valid, log_probabilities, log_complements).mean(axis=-1)


def validity_loss(log_probabilities: Array, is_valid: Array) -> Array:
    """-log P(the choice is valid), for a softmax [..., M] and a set [..., M]; 0 if it is empty."""
    is_allowed = is_valid | ~is_valid.any(axis=-1, keepdims=True)
    return -jax.nn.logsumexp(jnp.where(is_allowed, log_probabilities, -1e9), axis=-1)


def coverage_loss(log_probabilities: Array, is_valid: Array) -> Array:
    """The cross-entropy of a softmax [..., M] with an even draw from a set [..., M]."""
    total = jnp.where(is_valid, log_probabilities, 0).sum(axis=-1)
    return -total / jnp.maximum(is_valid.sum(axis=-1), 1)


def mean_entropy(log_probabilities: Array) -> Array:
    """The entropy of a softmax [..., M], divided by M."""
    return -(jnp.exp(log_probabilities) * log_probabilities).mean(axis=-1)


def any_valid(valid_actions: Array, key: Array) -> Array:
    """[3] an even draw from `valid_actions` [M, 3], padded with -1; zeros if there is none."""
    counts = jnp.cumsum(valid_actions[:, 0] >= 0)
    rank = jax.random.uniform(jax.random.fold_in(key, len(counts))) * counts[-1]
    return valid_actions[jnp.argmax(counts > rank)].clip(0)


def supervision_terms(
    chosen: Distributions, action: Array, valid_actions: Array, word_mask: Array
) -> dict[str, Array]:
    """Each loss [] on the template and on the words in its slots.

    Args:
        chosen: the distributions along `action` [3].
        valid_actions: [M, 3], padded with -1. A slot's valid words are those of the chosen
            template if that is valid, and otherwise those of any.
        word_mask: [V]. A valid word outside it cannot be chosen, so it is no target.
    """
    templates = multi_hot(valid_actions[:, 0], len(chosen.templates))
    fits = (valid_actions[:, :1] == action[0]) | ~templates[action[0]]
    fillers = jnp.where(fits & (valid_actions[:, 1:] > 0), valid_actions[:, 1:], -1)
    words = jax.vmap(multi_hot, (1, None))(fillers, len(word_mask)) & word_mask

    def filled(losses: Array) -> Array:
        return jnp.where(chosen.is_filled, losses, 0).sum()

    return {
        "template_loss": binary_cross_entropy(chosen.templates, templates),
        "object_loss": filled(binary_cross_entropy(chosen.words, words)),
        "validity_loss": validity_loss(chosen.templates, templates)
        + filled(validity_loss(chosen.words, words)),
        "coverage_loss": coverage_loss(chosen.templates, templates)
        + filled(coverage_loss(chosen.words, words)),
        "entropy": mean_entropy(chosen.templates) + filled(mean_entropy(chosen.words)),
    }
