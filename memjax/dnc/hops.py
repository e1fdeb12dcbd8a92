"""Chained reads, after end-to-end memory networks (Sukhbaatar et al., 2015).

A row is K + 1 blocks of D numbers, for K hops. Hop k is addressed by block k and returns block
k + 1, so what finds a cell is kept apart from what it says.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array

from memjax.dnc.config import DNCConfig
from memjax.dnc.memory import content_scores

_BLOCK_GAIN, _READ_KEY_GAIN = 0.5, 0.1


def init_hops(key: Array, config: DNCConfig) -> dict[str, Array]:
    """A two-layer network for each hop, which mixes what was read into the key."""
    hops, width, hidden = config.hops or 0, config.word_size, config.hidden_size
    first, second = jnp.split(jax.random.normal(key, (hops, 4 * width, hidden)), [3 * width], 1)
    return {
        "first": first / (3 * width) ** 0.5,
        "bias": jnp.zeros((hops, hidden)),
        "second": 0.1 * second.swapaxes(1, 2) / hidden**0.5,
    }


def chained_reads(
    params: Mapping[str, Array], words: Array, visible: Array, controls: Mapping[str, Array]
) -> tuple[Array, Array]:
    """Reads K times, each time with a key that holds what the hops before have found.

    A hop may also read nothing, which scores zero; so unused cells make no difference.

    Args:
        words: [N, W] memory contents.
        visible: [..., N], True for the cells that earlier steps wrote.
        controls: "write_vector" [..., W], "read_keys" [..., R, W] and "read_strengths" [..., R].

    Returns:
        [..., K R, N] weights, first hop first, and [..., R, 2 D]: the first key, and what
        the last hop found.
    """
    hops = len(params["bias"])
    blocks, hints = (jnp.split(each, hops + 1, -1) for each in (words, controls["read_keys"]))
    # A step first looks for cells like its own, which even untrained finds words that they share.
    address = controls["write_vector"][..., None, : blocks[0].shape[1]]
    first = key = _BLOCK_GAIN * address + _READ_KEY_GAIN * hints[0]
    weights = []
    for hop in range(hops):
        scores = content_scores(blocks[hop], key, controls["read_strengths"])
        scores = jnp.where(visible[..., None, :], scores, -jnp.inf)
        or_nothing = jnp.concatenate([scores, jnp.zeros_like(scores[..., :1])], axis=-1)
        weights.append(jax.nn.softmax(or_nothing)[..., :-1])
        read = _BLOCK_GAIN * weights[-1] @ blocks[hop + 1]
        both = jnp.concatenate([key, read, key * read], axis=-1)
        mixed = jax.nn.relu(both @ params["first"][hop] + params["bias"][hop])
        found = read + mixed @ params["second"][hop] + _READ_KEY_GAIN * hints[hop + 1]
        key = key + found
    # Only the last hop answers. If all could, they would often all learn the same one-hop guess.
    return jnp.concatenate(weights, axis=-2), jnp.concatenate([first, found / _BLOCK_GAIN], axis=-1)
