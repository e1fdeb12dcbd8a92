"""A memory of sentences, read in a chain: each hop looks for the words that the last one found.

A cell is a few slots, each a weighted mean of its own sentence's words. A controller sees the
question and what the hops have read, and nothing else. It addresses cells as a DNC does, by content
and by the order of writing. Axes: L words, P slots, D width of a slot, K hops.
"""

import jax
import jax.numpy as jnp
from jax import Array

from memjax.dnc.config import DNCConfig
from memjax.dnc.core import Params
from memjax.dnc.memory import unit

_SLOTS = 4
_PLACES = 12  # from each end of a sentence, that have weights of their own
_TILT = 8.0  # untrained, the slots lean from a sentence's first words to its last
_LINKS = 6
# Adam moves every parameter at one pace, so these gains set how fast each part is learnt. A fast
# controller would unlearn the search by shared words before the output had found a use for it.
_PLACE_GAIN, _LINK_GAIN, _MIX_GAIN, _MATCH_GAIN, _LAYER_GAIN = 3.0, 10.0, 0.5, 3.0, 12.0
_USUAL_FEATURES = 64


def init_chain(key: Array, config: DNCConfig, features: int, outputs: int) -> dict:
    hidden, cell, mixes = config.hidden_size, _SLOTS * config.word_size, 2 * _SLOTS**2
    keys = iter(jax.random.split(key, 6))

    def layer(inputs: int, outputs: int, scale: float = 1.0) -> Array:
        return jax.random.normal(next(keys), (inputs, outputs)) * scale / inputs**0.5

    narrow = jax.nn.initializers.orthogonal(features / _USUAL_FEATURES)
    return {
        "words": narrow(next(keys), (features, config.word_size)),
        "roles": jnp.zeros((features, _SLOTS)),
        "places": jnp.zeros((2, _PLACES, _SLOTS)),
        "question": layer(cell, hidden),
        "controls": jnp.zeros((hidden + 1, cell + mixes + _LINKS)),
        "first": layer(hidden + cell + mixes + 2, 2 * hidden),
        "second": layer(2 * hidden, hidden),
        "output": {
            "bypass": jnp.zeros((hidden, outputs)),
            "reads": layer(hidden, outputs, 0.3),
            "bias": jnp.zeros(outputs),
        },
    }


def slots_of(params: Params, vectors: Array, salience: Array, words: Array) -> Array:
    """The [..., P D] cells of sentences.

    Args:
        vectors: [V, F] of the vocabulary.
        salience: [V], the logarithm of each word's weight before training.
        words: [..., L] places in the vocabulary; 0 is no word.
    """
    roles = _LAYER_GAIN * vectors @ params["roles"] / vectors.shape[1] + salience[:, None]
    before = (words > 0).cumsum(axis=-1) - 1
    after = before[..., -1:] - before
    places = sum(
        table[count.clip(0, _PLACES - 1)]
        for table, count in zip(params["places"], (before, after), strict=True)
    )
    tilt = (before / (before + after).clip(1))[..., None] * jnp.linspace(-_TILT, _TILT, _SLOTS)
    logits = roles[words] + _PLACE_GAIN * places + tilt
    weights = jax.nn.softmax(jnp.where(words[..., None] > 0, logits, -1e9), axis=-2)
    slots = unit(_mixed(weights.swapaxes(-1, -2), (vectors @ params["words"])[words]))
    return slots.reshape(*words.shape[:-1], -1)


def read_chain(
    params: Params, config: DNCConfig, cells: Array, mask: Array, question: Array
) -> tuple[Array, Array]:
    """From [T, P D] cells and a [P D] question, the [O] output and [K, T] read weights."""
    strength, asked = config.read_strength or 0, question.reshape(_SLOTS, -1)

    def hop(carry: tuple, _: None) -> tuple[tuple, Array]:
        state, found, weights, seen = carry
        controls = jnp.append(_LAYER_GAIN * state / len(state), 1) @ params["controls"]
        key, mix, links = jnp.split(controls, [len(question), len(controls) - _LINKS])
        known = jnp.concatenate([found, asked])
        # Untrained, a hop looks for the words just found, in a cell that has not been read yet.
        mix = _MIX_GAIN * mix.reshape(_SLOTS, -1) + (jnp.arange(len(known)) < _SLOTS) / _SLOTS
        key += 2 * strength / _SLOTS * _mixed(mix, known).ravel()
        scores = (cells * key).sum(axis=1) - strength * seen
        weights = _address(jnp.where(mask, scores, -1e9), _LINK_GAIN * links, weights, seen)
        found = _mixed(weights[None], cells).reshape(asked.shape)
        matches = _MATCH_GAIN * (found[:, None] * known).sum(axis=-1)
        inputs = state, found * found.shape[1] ** 0.5, matches, weights.sum(), jnp.ones(())
        hidden = jax.nn.relu(jnp.concatenate([each.ravel() for each in inputs]) @ params["first"])
        return (_normed(state + hidden @ params["second"]), found, weights, seen + weights), weights

    first, none = _normed(question @ params["question"]), jnp.zeros(len(cells))
    (last, *_), weights = jax.lax.scan(hop, (first, asked, none, none), length=config.hops)
    output = params["output"]
    return first @ output["bypass"] + last @ output["reads"] + output["bias"], weights


def _address(scores: Array, links: Array, last: Array, seen: Array) -> Array:
    """[T] weights from content `scores`, the `last` hop's weights, and the sum of all before.

    The links favour the cells before the last read, its two neighbours, those read already, the
    latest of the cells that match, and reading nothing.
    """
    earlier, after, before, again, latest, nothing = links
    padded = jnp.pad(last, 1)
    scores += earlier * (last.sum() - last.cumsum()) + again * seen
    scores += after * padded[:-2] + before * padded[2:]
    scores -= latest * (1 - jax.nn.softmax(scores).cumsum())
    return jax.nn.softmax(jnp.append(scores, nothing))[:-1]


def _mixed(weights: Array, rows: Array) -> Array:
    """`weights @ rows`. On a CPU, XLA is much slower at a batch of small products than at this."""
    return (weights[..., None] * rows[..., None, :, :]).sum(axis=-2)


def _normed(state: Array) -> Array:
    return unit(state) * len(state) ** 0.5
