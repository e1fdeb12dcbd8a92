"""Text encoders. Each gives a vector for every token; some keep a memory from step to step.

Called with a carry [B, ...], tokens [T, B, K], lengths [T, B, 4] and is_first [T, B], they return
the next carry and vectors [T, B, K, C]. The vectors of padding mean nothing. `TextBags` differs:
it takes no carry, and gives a vector for each whole text.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.gru import GRU, read_packed, unroll
from hexjax.models.structures import NUM_TEXTS

_embedding_init = nn.initializers.normal(1.0)


class GRUWeights(nn.Module):
    hidden_size: int
    output_size: int

    @nn.compact
    def __call__(self, input_size: int) -> GRU:
        size, dense = self.hidden_size, nn.initializers.lecun_normal()
        return GRU(
            self.param("input_kernel", dense, (input_size, 3 * size)),
            self.param("bias", nn.initializers.zeros, (3 * size,)),
            self.param("hidden_kernel", dense, (size, 3 * size)),
            self.param("output_kernel", dense, (size, self.output_size)),
        )


class CarriedTextEncoder(nn.Module):
    """The paper's encoder: a GRU for each text, whose last state starts the next game step."""

    num_pieces: int
    embedding_size: int = 100
    hidden_size: int = 100
    output_size: int = 50

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, NUM_TEXTS, self.hidden_size))

    @nn.compact
    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array]:
        table = self.param("embedding", _embedding_init, (self.num_pieces, self.embedding_size))
        readers = [
            GRUWeights(self.hidden_size, self.output_size, name=name)(self.embedding_size)
            for name in ("look", "inventory", "reply", "command")
        ]
        grus = jax.tree.map(lambda *w: jnp.stack(w), *readers)
        offsets = jnp.arange(tokens.shape[-1])

        def step(carry: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            tokens, lengths, is_first = inputs
            starts, rows = jnp.cumsum(lengths, axis=-1) - lengths, jnp.arange(len(tokens))

            def read(text: tuple[GRU, Array, Array, Array]) -> tuple[Array, Array]:
                gru, state, start, length = text  # of one kind, in each environment
                is_real = offsets[:, None] < length
                embedded = jnp.asarray(table)[tokens[rows, start + offsets[:, None]]]
                return unroll(gru, state, embedded, is_real, jnp.zeros_like(is_real))

            states = reset_where(is_first, carry).swapaxes(0, 1)
            states, outputs = jax.lax.map(read, (grus, states, starts.T, lengths.T))
            kinds = jnp.minimum(_text_of_tokens(lengths, len(offsets)), NUM_TEXTS - 1)
            places = offsets - jnp.take_along_axis(starts, kinds, axis=-1)
            return states.swapaxes(0, 1), outputs[kinds, places, rows[:, None]]

        return jax.lax.scan(step, carry, (tokens, lengths, is_first))


class DistinctTextEncoder(nn.Module):
    """Reads each distinct text of a batch once, from a zero state, with one GRU.

    A second GRU runs over game steps on the four texts' last vectors. Its state, and a vector for
    the kind of text, are added to every token's.
    """

    num_pieces: int
    embedding_size: int = 100
    hidden_size: int = 100
    output_size: int = 50

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, self.hidden_size))

    @nn.compact
    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array]:
        vectors, lasts = self._read(tokens, lengths)

        def step(
            cell: nn.GRUCell, carry: Array, inputs: tuple[Array, Array]
        ) -> tuple[Array, Array]:
            return cell(reset_where(inputs[1], carry), inputs[0])

        over_steps = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
        summaries = lasts.reshape(*is_first.shape, -1)
        carry, memory = over_steps(
            nn.GRUCell(self.hidden_size, name="steps"), carry, (summaries, is_first)
        )
        context = nn.DenseGeneral((NUM_TEXTS, self.output_size), name="context")(memory)
        kinds = jax.nn.one_hot(_text_of_tokens(lengths, tokens.shape[-1]), NUM_TEXTS)
        return carry, vectors + kinds @ context

    def _read(self, tokens: Array, lengths: Array) -> tuple[Array, Array]:
        table = self.param("embedding", _embedding_init, (self.num_pieces, self.embedding_size))
        reader = GRUWeights(self.hidden_size, self.output_size, name="reader")
        return read_distinct(reader(self.embedding_size), table, tokens, lengths)


class ForgetfulTextEncoder(DistinctTextEncoder):
    """The same GRU with no memory of earlier steps, which replaying steps out of order needs."""

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, 0))

    @nn.compact
    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array]:
        return carry, self._read(tokens, lengths)[0]


class EmbeddingTextEncoder(nn.Module):
    """No GRU: a token's vector is its piece's plus its text's. It remembers nothing."""

    num_pieces: int
    output_size: int = 50

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, 0))

    @nn.compact
    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array]:
        table = self.param("embedding", _embedding_init, (self.num_pieces, self.output_size))
        of_texts = self.param("texts", _embedding_init, (NUM_TEXTS, self.output_size))
        kinds = _text_of_tokens(lengths, tokens.shape[-1])
        return carry, jnp.asarray(table)[tokens] + jnp.take(of_texts, kinds, axis=0, mode="clip")


class TextBags(nn.Module):
    """A vector for each whole text, whatever the order of its pieces, at little cost."""

    num_pieces: int
    size: int

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, 0))

    @nn.compact
    def __call__(self, tokens: Array, lengths: Array) -> Array:
        """From tokens [..., K] and lengths [..., 4] to [..., 4, size]."""
        table = self.param("embedding", _embedding_init, (self.num_pieces, self.size))
        return pool_texts(table, tokens, lengths)


class BagTextEncoder(nn.Module):
    """No GRU and no memory: every token has the vector of its whole text's bag of pieces."""

    num_pieces: int
    size: int

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, 0))

    @nn.compact
    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array]:
        table = self.param("embedding", _embedding_init, (self.num_pieces, self.size))
        bags, kinds = pool_texts(table, tokens, lengths), _text_of_tokens(lengths, tokens.shape[-1])
        return carry, jnp.take_along_axis(bags, kinds[..., None], axis=-2, mode="clip")


def pool_texts(table: Array, tokens: Array, lengths: Array) -> Array:
    """The sum of each text's embeddings, divided by the root of one more than its length.

    Args:
        table: [P, D] a vector for each piece.
        tokens: [..., K] four texts end to end.
        lengths: [..., 4].

    Returns:
        [..., 4, D].
    """
    kinds = jax.nn.one_hot(_text_of_tokens(lengths, tokens.shape[-1]), NUM_TEXTS)
    sums = jnp.einsum("...kt,...kd->...td", kinds, jnp.asarray(table)[tokens])
    return sums * jax.lax.rsqrt(1.0 + lengths)[..., None]


def reset_where(is_first: Array, carry: Array) -> Array:
    """Zeroes the rows of `carry` [B, ...] whose episode begins, by `is_first` [B]."""
    return jnp.where(jnp.expand_dims(is_first, range(1, carry.ndim)), 0, carry)


def read_distinct(gru: GRU, table: Array, tokens: Array, lengths: Array) -> tuple[Array, Array]:
    """Reads every text from a zero state, doing the work once for texts that are equal.

    Args:
        tokens: [..., K] four texts end to end.
        lengths: [..., 4].

    Returns:
        [..., K, C] for each token, and [..., 4, C] for each text's last one (zero if it is empty).
    """
    shape, width = tokens.shape, tokens.shape[-1]
    tokens, lengths = jnp.asarray(tokens).reshape(-1, width), lengths.reshape(-1, NUM_TEXTS)
    rows = jnp.arange(tokens.size).reshape(tokens.shape)
    kinds = _text_of_tokens(lengths, width)
    starts = (rows[:, :1] + jnp.cumsum(lengths, axis=-1) - lengths).ravel()
    texts = NUM_TEXTS * jnp.arange(len(tokens))[:, None] + jnp.minimum(kinds, NUM_TEXTS - 1)
    offsets, lengths = rows - starts[texts], lengths.ravel()
    original = _first_equal_text(tokens, offsets, kinds)
    own_lengths = jnp.where(original == jnp.arange(len(original)), lengths, 0)
    outputs, places = read_packed(
        gru, jnp.asarray(table), tokens.ravel(), starts, own_lengths, width
    )
    vectors = outputs[places[original][texts] + offsets]
    lasts = jnp.where(lengths[:, None] > 0, outputs[places[original] + lengths - 1], 0)
    return vectors.reshape(*shape, -1), lasts.reshape(*shape[:-1], NUM_TEXTS, -1)


def _text_of_tokens(lengths: Array, width: int) -> Array:
    """[..., K] which of the texts each token is in; 4 for padding."""
    return (jnp.arange(width)[:, None] >= jnp.cumsum(lengths, axis=-1)[..., None, :]).sum(axis=-1)


def _first_equal_text(tokens: Array, offsets: Array, kinds: Array) -> Array:
    """[B * 4] for each text, the first one with the same 64-bit hash. Arguments are [B, K]."""
    is_member = kinds[:, None, :] == jnp.arange(NUM_TEXTS)[:, None]
    halves = []
    for salt in (0x9E3779B1, 0x7FEB352D):
        mixed = (offsets << 16 | tokens).astype(jnp.uint32) + jnp.uint32(salt)
        for multiplier in (0x85EBCA6B, 0xC2B2AE35, salt):
            mixed = (mixed ^ mixed >> 15) * jnp.uint32(multiplier)
        halves.append(jnp.where(is_member, (mixed ^ mixed >> 16)[:, None], 0).sum(axis=-1).ravel())
    _, firsts, groups = jnp.unique(
        jnp.stack(halves, axis=1), True, True, axis=0, size=len(halves[0])
    )
    return firsts[groups.ravel()]
