import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memjax import (
    DNCConfig,
    Trace,
    Tracker,
    chunk_relevance,
    init_params,
    rank,
    read_history,
    step_relevance,
    unroll,
    weighted_relevance,
    write_history,
)
from memjax.tracking.ranking import among_top, hits
from runjax import UserError


def random_trace(seed, steps=9, heads=2, cells=5):
    random = np.random.default_rng(seed)
    reads = random.dirichlet(np.ones(cells), (steps, heads))
    return Trace(reads.astype("f"), random.dirichlet(np.full(cells, 0.2), steps).astype("f"))


def relevance_by_loop(trace, top):
    steps = len(trace.write_weights)
    writer, relevance = {}, np.zeros((steps, steps))
    for step, (write, reads) in enumerate(
        zip(trace.write_weights, trace.read_weights, strict=True)
    ):
        writer |= dict.fromkeys(np.flatnonzero(write > write.mean()), step)
        for read in reads:
            is_median = top == "median"
            tracked = (
                np.flatnonzero(read > np.median(read)) if is_median else (-read).argsort()[:top]
            )
            for cell in set(tracked) & writer.keys():
                relevance[step, writer[cell]] += 1
    return relevance


@pytest.mark.parametrize(("top", "cells"), [(1, 5), (3, 5), (9, 5), ("median", 5), ("median", 6)])
def test_relevance_equals_a_loop_whole_and_step_by_step(top, cells):
    traces = [random_trace(seed, cells=cells) for seed in range(8)]
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *traces)

    def as_it_comes(trace):
        start = Tracker.create(cells, 9, top)
        return jax.lax.scan(lambda tracker, at: tracker.update(*at), start, (trace, jnp.arange(9)))[
            1
        ]

    expected = [relevance_by_loop(trace, top) for trace in traces]
    for explain in (lambda trace: step_relevance(trace, top), as_it_comes):
        np.testing.assert_array_equal(jax.jit(jax.vmap(explain))(batch), expected)


@pytest.mark.parametrize("read_at", [[7, 2], [-1, 0], [8, 1, 3, 3, 5]])
def test_reads_at_chosen_steps(read_at):
    trace = random_trace(0)
    chosen = trace.replace(read_weights=trace.read_weights[read_at])
    got = step_relevance(chosen, 2, read_at=np.array(read_at))
    np.testing.assert_array_equal(got, relevance_by_loop(trace, 2)[read_at])


def test_a_rewritten_cell_credits_the_later_step_only_afterwards():
    writes = jnp.array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0.9, 0.1, 0]])
    assert write_history(writes).tolist() == [[0, -1, -1], [0, 1, -1], [0, 1, -1], [3, 1, -1]]
    first_cell = jnp.tile(jnp.array([0.8, 0.1, 0.1]), (4, 1, 1))
    assert step_relevance(Trace(first_cell, writes), 1).argmax(axis=1).tolist() == [0, 0, 0, 3]


def test_an_even_write_claims_nothing_unless_there_is_one_cell():
    even = np.repeat(np.linspace(0.01, 0.14, 50, dtype="f")[:, None], 7, axis=1)
    assert (write_history(even) == -1).all()
    assert write_history(jnp.array([[0.0], [0.3]])).tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("weights", "top", "votes"),
    [
        ([0.2, 0.4, 0.2, 0.2], 2, [1 / 3, 1, 1 / 3, 1 / 3]),
        ([0.25] * 4, 1, [0.25] * 4),
        ([0.25] * 4, "median", [0] * 4),
        ([0, 1, 0, 0], 3, [0, 1, 0, 0]),
        ([0] * 4, 2, [0] * 4),
    ],
)
def test_tied_reads_share_votes_and_unread_cells_get_none(weights, top, votes):
    np.testing.assert_allclose(read_history(jnp.array(weights, float), top), votes, rtol=1e-6)


def test_chunks_sum_their_steps():
    relevance = jnp.array([[1.0, 2, 4, 8], [0, 0, 1, 0]])
    assert chunk_relevance(relevance, jnp.array([1, -1, 1, 0]), 3).tolist() == [
        [8, 5, 0],
        [0, 1, 0],
    ]


def test_ranking_is_fair_in_any_order():
    relevance, mask = np.array([3, 0, 3, 1, 9.0]), np.array([1, 1, 1, 1, 0], bool)
    best, worst, ranks = np.array([[0.5, 0, 0.5, 0, 0], [0, 1, 0, 0, 0], [0.5, 3, 0.5, 2, 4]])
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(5), (20, 1)), axis=1)
    ranking = jax.jit(jax.vmap(rank))(relevance[orders], mask[orders])
    for got, expected in (ranking.best, best), (ranking.worst, worst), (ranking.ranks, ranks):
        np.testing.assert_array_equal(got, expected[orders])


def test_ranking_of_equal_or_absent_chunks():
    assert rank(jnp.array([1.0, np.nextafter(np.float32(1), 2)])).best.tolist() == [0.5, 0.5]
    assert rank(jnp.ones(2), jnp.zeros(2, bool)).best.tolist() == [0, 0]


def test_mistakes_are_named():
    trace = random_trace(0)
    with pytest.raises(UserError, match="top"):
        step_relevance(trace, 0)
    with pytest.raises(UserError, match="a trace needs"):
        step_relevance(trace[0])
    with pytest.raises(UserError, match="read_at"):
        step_relevance(trace.replace(read_weights=trace.read_weights[:2]))


def test_weighted_relevance_is_what_a_read_of_marked_writes_returns():
    """If step t writes the t-th unit vector, and erases fully, a read holds each step's share."""
    for seed in range(5):
        trace, memory, expected = random_trace(seed), np.zeros((5, 9)), []
        for step, write in enumerate(trace.write_weights):
            memory = memory * (1 - write[:, None]) + np.outer(write, np.eye(9)[step])
            expected.append(trace.read_weights[step] @ memory)
        np.testing.assert_allclose(jax.jit(weighted_relevance)(trace), expected, atol=1e-6)
    some = weighted_relevance(trace.replace(read_weights=trace.read_weights[[6]]), jnp.array([6]))
    np.testing.assert_allclose(some[0], expected[6], atol=1e-6)


def test_scores_are_expectations_over_ties_and_ignore_padding():
    relevance = np.array([[3.0, 1, 1, 1], [2, 2, 0, 9]])
    has_chunk = np.array([[1, 1, 1, 1], [1, 1, 1, 0]], bool)
    np.testing.assert_allclose(among_top(relevance, has_chunk), [[1, 0, 0, 0], [0.5, 0.5, 0, 0]])
    is_hit = np.array([[0, 1, 0, 0], [1, 0, 0, 1]], bool)
    np.testing.assert_allclose(hits(relevance, has_chunk, is_hit, np.array([2, 1])), [1 / 6, 0.5])
    np.testing.assert_allclose(
        hits(relevance, has_chunk, among_top(0 * relevance, has_chunk)), [1 / 4, 1 / 3]
    )


@pytest.mark.parametrize("dense", [False, True])
def test_reads_of_cells_from_before_a_continued_trace_are_never_dropped(dense):
    config, random = DNCConfig(4, 6, 3), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: init_params(jax.random.key(0), config, 2, 1))
    params = jax.tree.map(lambda leaf: random.normal(size=leaf.shape).astype("f"), shapes)
    inputs = random.normal(size=(5, 2))

    @jax.jit
    def traces(params):
        _, state, first = unroll(params, config, inputs[:3], dense=dense)
        second = unroll(params, config, inputs[3:], None, state)[2]
        return first, second, unroll(params, config, inputs)[2]

    first, second, whole = traces(params)
    for relevance in (weighted_relevance, step_relevance):
        with pytest.raises(UserError, match="continues an earlier one"):
            relevance(second)
        compiled = jax.jit(relevance)
        assert np.isnan(compiled(second)).all()
        joined = compiled(Trace.concatenate([first, second]))
        np.testing.assert_allclose(joined, compiled(whole), atol=1e-5, equal_nan=False)


def test_a_batch_is_tracked_as_its_sequences_are():
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *map(random_trace, range(3)))
    ids = np.random.default_rng(0).integers(3, size=(3, 9))

    @jax.jit
    def tracked(trace, ids):
        votes = step_relevance(trace, 2)
        ranks = rank(chunk_relevance(votes[..., -1, :], ids, 3)).ranks
        return votes, weighted_relevance(trace), write_history(trace.write_weights), ranks

    for whole, one in zip(tracked(batch, ids), tracked(batch[1], ids[1]), strict=True):
        np.testing.assert_allclose(whole[1], one, atol=1e-6)
    assert batch[1].plot().axes[0].images[0].get_array().shape == (5, 9)
    with pytest.raises(UserError, match="one whole sequence"):
        batch.plot()


def test_a_tracker_can_use_weights():
    trace, start = random_trace(0), Tracker.create(5, 9, weighted=True)
    _, found = jax.lax.scan(lambda tracker, at: tracker.update(*at), start, (trace, jnp.arange(9)))
    np.testing.assert_allclose(found, weighted_relevance(trace).sum(axis=1), atol=1e-6)
