"""A GRU over lanes of tokens, whose cost follows the tokens present and not the padding.

`lax.scan` runs its whole static length, and JAX cannot differentiate a loop of traced length in
reverse. So the backward loop is written out here. Texts may then grow without a new compilation.
"""

import functools

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

_CHUNK = 8  # tokens per turn of the loop


class Reader(struct.PyTreeNode):
    input_kernel: Array  # [D, 3 * hidden]: reset gate, update gate, candidate
    bias: Array  # [3 * hidden]
    hidden_kernel: Array  # [hidden, 3 * hidden]
    output_kernel: Array  # [hidden, C]


class Lanes(struct.PyTreeNode):
    """R sequences side by side."""

    tokens: Array  # [S, R]
    rows: Array  # [S, R] where each token's output goes; -1 marks padding, which keeps the state
    restarts: Array  # [S, R] True where a text begins from a zero state


def read_lanes(
    reader: Reader, table: Array, first: Array, lanes: Lanes, num_rows: int
) -> tuple[Array, Array]:
    """Runs the GRU (Cho et al., 2014) along each lane.

    Args:
        table: [pieces, D] embeddings.
        first: [R, hidden] starting states.

    Returns:
        [R, hidden] last states, and [num_rows, C] outputs, zero in the rows that no token names.
    """
    spare = -len(lanes.tokens) % _CHUNK

    def in_chunks(array: Array, fill: int) -> Array:
        padded = jnp.pad(array, ((0, spare), (0, 0)), constant_values=fill)
        return padded.reshape(-1, _CHUNK, array.shape[1])

    chunks = Lanes(
        in_chunks(lanes.tokens, 0), in_chunks(lanes.rows, -1), in_chunks(lanes.restarts, 0)
    )
    outputs = jnp.zeros((num_rows, reader.output_kernel.shape[1]), first.dtype)
    return _read(reader, table, first, outputs, chunks)


def _read_chunk(reader: Reader, state: Array, embedded: Array, chunk: Lanes) -> tuple[Array, Array]:
    def step(state: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, tuple]:
        projected, rows, restarts = inputs
        state = jnp.where(restarts[:, None], 0, state)
        from_token = jnp.split(projected, 3, axis=-1)
        from_state = jnp.split(state @ reader.hidden_kernel, 3, axis=-1)
        reset = jax.nn.sigmoid(from_token[0] + from_state[0])
        keep = jax.nn.sigmoid(from_token[1] + from_state[1])
        candidate = jnp.tanh(from_token[2] + reset * from_state[2])
        state = jnp.where(rows[:, None] >= 0, keep * state + (1 - keep) * candidate, state)
        return state, (state, jax.lax.stop_gradient((reset, keep, candidate)))

    projected = embedded @ reader.input_kernel + reader.bias
    state, (states, gates) = jax.lax.scan(step, state, (projected, chunk.rows, chunk.restarts))
    # Unless the gates are kept, XLA fuses the step into one loop that a CPU runs unvectorised.
    state += 0 * sum(gate[-1] for gate in gates)
    return state, states @ reader.output_kernel


def _chunks_in_use(chunks: Lanes) -> Array:
    has_tokens = (chunks.rows >= 0).any(axis=(1, 2))
    return jnp.max(has_tokens * jnp.arange(1, len(has_tokens) + 1))


def _forward(
    reader: Reader, table: Array, first: Array, outputs: Array, chunks: Lanes
) -> tuple[tuple[Array, Array], tuple]:
    def turn(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, outputs, starts = carry
        chunk = jax.tree.map(lambda array: array[index], chunks)
        starts = starts.at[index].set(state)
        state, output = _read_chunk(reader, state, table[chunk.tokens], chunk)
        outputs = outputs.at[chunk.rows].add(output, mode="drop", wrap_negative_indices=False)
        return state, outputs, starts

    starts = jnp.zeros((len(chunks.tokens), *first.shape), first.dtype)
    last, outputs, starts = jax.lax.fori_loop(
        0, _chunks_in_use(chunks), turn, (first, outputs, starts)
    )
    return (last, outputs), (reader, table, starts, chunks)


def _backward(saved: tuple, cotangents: tuple[Array, Array]) -> tuple:
    reader, table, starts, chunks = saved
    d_last, d_outputs = cotangents
    count = _chunks_in_use(chunks)

    def turn(done: Array, carry: tuple[Reader, Array, Array]) -> tuple[Reader, Array, Array]:
        d_reader, d_table, d_state = carry
        index = count - 1 - done
        chunk = jax.tree.map(lambda array: array[index], chunks)
        read = functools.partial(_read_chunk, chunk=chunk)
        _, pull_back = jax.vjp(read, reader, starts[index], table[chunk.tokens])
        d_output = jnp.where(chunk.rows[..., None] >= 0, d_outputs[chunk.rows], 0)
        d_chunk_reader, d_state, d_embedded = pull_back((d_state, d_output))
        d_reader = jax.tree.map(jnp.add, d_reader, d_chunk_reader)
        return d_reader, d_table.at[chunk.tokens].add(d_embedded), d_state

    zeros = jax.tree.map(jnp.zeros_like, (reader, table))
    return *jax.lax.fori_loop(0, count, turn, (*zeros, d_last)), d_outputs, None


@jax.custom_vjp
def _read(
    reader: Reader, table: Array, first: Array, outputs: Array, chunks: Lanes
) -> tuple[Array, Array]:
    return _forward(reader, table, first, outputs, chunks)[0]


_read.defvjp(_forward, _backward)
