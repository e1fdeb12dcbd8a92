"""ALBERT, BERT, RoBERTa, DistilBERT and GPT-2, from one block.

Axes: T tokens given, S tokens attended to, D width, H heads of E = D / H, L layers, V vocabulary.
Batch axes come first. Matrix products are in full float32 on every device.
"""

import dataclasses
import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from flax.typing import VariableDict
from jax import Array

from runjax.precision import at_precision

Params = VariableDict
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}


@dataclasses.dataclass(frozen=True)
class Architecture:
    vocabulary: int
    positions: int
    width: int
    inner_width: int
    layers: int
    heads: int
    activation: str = "gelu"
    epsilon: float = 1e-12
    dropout: float = 0.0
    attention_dropout: float = 0.0
    segments: int = 0
    """Token types; DistilBERT has none."""
    embedding_width: int | None = None
    """ALBERT's embeddings are this wide, and then projected."""
    shares_layers: bool = False
    first_position: int = 0
    """RoBERTa counts from after its padding index."""
    norms_first: bool = False
    """GPT-2 normalises before each residual branch, the others after it."""


class Cache(struct.PyTreeNode):
    """The keys and values of earlier tokens, in slots that the caller assigns."""

    keys: Array  # [L, ..., S, H, E]
    values: Array  # [L, ..., S, H, E]


class Block(nn.Module):
    architecture: Architecture
    deterministic: bool

    @nn.compact
    def __call__(
        self, x: Array, cache: Cache | None, visible: Array, slot: Array | int
    ) -> tuple[Array, Cache | None]:
        """[..., T, D] `x` attends where [..., T, S] `visible`. It is cached from `slot` on."""
        sizes = self.architecture
        drop = nn.Dropout(sizes.dropout, deterministic=self.deterministic)
        first, second = _norm(sizes, "attention_norm"), _norm(sizes, "feed_norm")

        attended, cache = self._attend(first(x) if sizes.norms_first else x, cache, visible, slot)
        x = x + drop(nn.Dense(sizes.width, name="attention_out")(attended))
        x = x if sizes.norms_first else first(x)

        inner = nn.Dense(sizes.inner_width, name="feed_in")(second(x) if sizes.norms_first else x)
        x = x + drop(nn.Dense(sizes.width, name="feed_out")(ACTIVATIONS[sizes.activation](inner)))
        return x if sizes.norms_first else second(x), cache

    def _attend(
        self, x: Array, cache: Cache | None, visible: Array, slot: Array | int
    ) -> tuple[Array, Cache | None]:
        sizes = self.architecture
        fused = nn.Dense(3 * sizes.width, name="attention_in")(x)
        queries, keys, values = jnp.unstack(
            fused.reshape(*x.shape[:-1], 3, sizes.heads, -1), axis=-3
        )
        if cache is not None:
            keys = jax.lax.dynamic_update_slice_in_dim(cache.keys, keys, slot, x.ndim - 2)
            values = jax.lax.dynamic_update_slice_in_dim(cache.values, values, slot, x.ndim - 2)
            cache = Cache(keys, values)
        scores = jnp.einsum("...the,...she->...hts", queries * queries.shape[-1] ** -0.5, keys)
        # Finite, so that a row of padding gives numbers and not NaN.
        scores = jnp.where(visible[..., None, :, :], scores, jnp.finfo(scores.dtype).min)
        drop = nn.Dropout(sizes.attention_dropout, deterministic=self.deterministic)
        attended = jnp.einsum("...hts,...she->...the", drop(nn.softmax(scores)), values)
        return attended.reshape(x.shape), cache


def _norm(sizes: Architecture, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.epsilon, use_fast_variance=False, name=name)


def _stack(sizes: Architecture, deterministic: bool) -> Block:
    """All layers as one loop, which compiles once. Unshared parameters lead with the axis L."""
    return nn.scan(
        Block,
        variable_axes={} if sizes.shares_layers else {"params": 0},
        variable_broadcast="params" if sizes.shares_layers else False,
        split_rngs={"params": not sizes.shares_layers, "dropout": True},
        in_axes=(0, nn.broadcast, nn.broadcast),
        length=sizes.layers,
    )(sizes, deterministic, name="layers")


class Encoder(nn.Module):
    """ALBERT, BERT, RoBERTa or DistilBERT, without a head."""

    architecture: Architecture

    @nn.compact
    @at_precision
    def __call__(
        self, ids: Array, mask: Array, segments: Array | None = None, deterministic: bool = True
    ) -> Array:
        """[..., T] ids, padded at the end where `mask` is False, to [..., T, D] hidden states."""
        sizes = self.architecture
        embed = functools.partial(nn.Embed, features=sizes.embedding_width or sizes.width)
        positions = sizes.first_position + jnp.arange(ids.shape[-1])
        x = embed(sizes.vocabulary, name="words")(ids)
        x += embed(sizes.positions, name="positions")(positions)
        if sizes.segments:
            segments = jnp.zeros_like(ids) if segments is None else segments
            x += embed(sizes.segments, name="segments")(segments)
        x = nn.Dropout(sizes.dropout)(_norm(sizes, "embedding_norm")(x), deterministic)
        if sizes.embedding_width:
            x = nn.Dense(sizes.width, name="projection")(x)
        return _stack(sizes, deterministic)(x, None, jnp.asarray(mask, bool)[..., None, :], 0)[0]


class SpanModel(nn.Module):
    """An encoder with SQuAD's head."""

    architecture: Architecture

    @nn.compact
    @at_precision
    def __call__(
        self, ids: Array, mask: Array, segments: Array | None = None, deterministic: bool = True
    ) -> Array:
        """As `Encoder`, to [..., 2, T] logits for the start and the end of an answer."""
        hidden = Encoder(self.architecture, name="encoder")(ids, mask, segments, deterministic)
        return nn.Dense(2, name="spans")(hidden).swapaxes(-1, -2)


class GPT2(nn.Module):
    architecture: Architecture

    def __call__(self, ids: Array, deterministic: bool = True) -> Array:
        """[..., T] ids, padded at the end, to [..., T, V] logits of each one's successor."""
        return self.logits(self.read(ids, deterministic=deterministic)[0])

    @nn.compact
    @at_precision
    def read(
        self,
        ids: Array,
        positions: Array | None = None,
        visible: Array | None = None,
        cache: Cache | None = None,
        slot: Array | int = 0,
        deterministic: bool = True,
    ) -> tuple[Array, Cache | None]:
        """[..., T, D] hidden states, and the cache with these tokens in it from `slot` on.

        By default the tokens follow those in the earlier slots. With [..., T] `positions` and a
        [..., T, S] mask they can form a tree, so that many continuations share one context.
        """
        sizes, own = self.architecture, slot + jnp.arange(ids.shape[-1])
        if visible is None:
            visible = own[:, None] >= (own if cache is None else jnp.arange(cache.keys.shape[-3]))
        x = nn.Embed(sizes.vocabulary, sizes.width, name="words")(ids)
        positions = own if positions is None else positions
        x += nn.Embed(sizes.positions, sizes.width, name="positions")(positions)
        x = nn.Dropout(sizes.dropout)(x, deterministic)
        x, cache = _stack(sizes, deterministic)(x, cache, visible, slot)
        return _norm(sizes, "final_norm")(x), cache

    @at_precision
    def logits(self, hidden: Array) -> Array:
        """[..., D] to [..., V], by the word embeddings."""
        return jnp.einsum("...d,vd->...v", hidden, self.variables["params"]["words"]["embedding"])

    @nn.nowrap
    def empty_cache(self, slots: int, batch: tuple[int, ...] = ()) -> Cache:
        sizes = self.architecture
        zeros = jnp.zeros((sizes.layers, *batch, slots, sizes.heads, sizes.width // sizes.heads))
        return Cache(zeros, zeros)
