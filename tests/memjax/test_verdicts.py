"""Verdicts on models written by hand, whose true causes are therefore known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import memjax
from memjax.tracking.verdicts import judge


def model(score, *cells):
    """Step t is written to cell t. At the end it reads `cells`, and says yes if `score` > 0."""

    def function(inputs):
        reads = jnp.eye(len(inputs))[None, jnp.array(cells)] * 0.9 + 0.001 * jnp.arange(len(inputs))
        return jnp.array([0, score(inputs[:, 0])]), memjax.Trace(reads, jnp.eye(len(inputs)))

    return function


@pytest.mark.parametrize(
    ("score", "read", "outcome", "chain"),
    [
        (lambda x: x[3], [3], "verified", (3,)),
        (lambda x: x[3], [1, 1, 3], "verified", (3,)),  # the most read is idle
        (lambda x: x[1] * x[3], [1, 3], "verified", (1, 3)),
        (lambda x: x[0] * x[1] * x[3], [0, 1, 3, 4], "verified", (0, 1, 3)),
        (lambda x: jnp.maximum(x[2], x[3]), [2, 3, 3], "verified", (3,)),
        (lambda x: x[1] * x[3], [3], "elsewhere", (3,)),  # needed, but not enough
        (lambda x: x[1], [3], "elsewhere", (3,)),
        (lambda x: 1 - 2.0 * (x < 0).any(), [3], "absent", (3,)),
        (lambda x: 1 + x[3], [3], "absent", (3,)),  # surer, but not clearly
    ],
)
def test_any_number_of_causes(score, read, outcome, chain):
    [verdict] = memjax.verify(model(score, *read), np.ones((1, 5, 1)))
    assert (verdict.outcome, verdict.chain) == (outcome, chain)
    assert verdict.relevance.argmax() in chain
    assert verdict.verified == (outcome == "verified") == str(verdict).startswith("Verified")


def test_nothing_can_be_the_mean_over_other_inputs():
    function, ones = model(lambda x: jnp.sign(x[3]), 3), np.ones((1, 5, 1))
    for others, outcome in ((None, "absent"), ([1, -1], "verified"), ([1, 1, 1, -1], "absent")):
        others = others and np.reshape(others, (-1, 1, 1)) * ones
        assert memjax.verify(function, ones, baseline=0.01, others=others)[0].outcome == outcome


def test_a_guess_has_no_evidence_and_a_bypass_is_named():
    inputs, faint, other = (
        np.ones((1, 5, 1)),
        model(lambda x: x[3] / 9, 3),
        model(lambda x: x[1], 3),
    )
    assert str(memjax.verify(faint, inputs, clear=1)[0]).startswith("No evidence")
    assert memjax.verify(other, inputs, without_reads=other)[0].outcome == "bypassed"


def test_a_chunk_is_no_evidence_if_the_least_read_say_the_same():
    def lead(examples, kept):  # the first likes any chunk; the second, only chunk 0 or none at all
        return 5.0 * np.where(examples == 0, kept.any(axis=1), kept[:, 0] | ~kept.any(axis=1))

    relevance = np.tile([0.9, 0.05, 0.03, 0.02], (2, 1))
    verdicts = judge(lead, relevance, relevance > 0, has_background=True)
    assert [each.outcome for each in verdicts] == ["redundant", "verified"]


def test_a_chain_is_in_the_order_of_the_hops_without_its_idle_links():
    function, ids = model(lambda x: x[4] * x[1], 4, 0, 0, 1), [0, 1, 1, -1, 2]
    verdicts = memjax.verify(function, np.ones((70, 5, 1)), chunk_ids=ids, hops=4)
    assert {each.chain for each in verdicts} == {(2, 1)}
    assert verdicts[0].relevance[0] == pytest.approx(verdicts[0].relevance[1:].min() * 0.9)


def test_a_link_that_the_answer_rests_on_outranks_one_that_is_only_read_more():
    function = model(lambda x: 3 + x[4], 0, 0, 4)  # no evidence, so no link is dropped as idle
    [one], [chained] = (memjax.verify(function, np.ones((1, 5, 1)), hops=n) for n in (1, 3))
    assert one.outcome == chained.outcome == "absent"
    assert (one.chain, chained.chain) == ((0,), (4,))
    np.testing.assert_allclose(chained.relevance, [0.9 * one.relevance[4], *one.relevance[1:]])


def test_the_generated_tasks_name_the_step_that_showed_each_answer():
    keys = jax.random.split(jax.random.key(0), 20)
    copies, recalls = (
        jax.jit(jax.vmap(task))(keys) for task in (memjax.copy_task, memjax.associative_recall)
    )
    np.testing.assert_array_equal(copies.targets[:, 8:], copies.inputs[:, :8, :6])
    assert (
        copies.causes[0].tolist() == [-1] * 8 + [*range(8)] and not copies.inputs[:, 8:, :6].any()
    )
    for inputs, targets, causes in zip(*jax.device_get(jax.tree.leaves(recalls)), strict=True):
        [asked] = np.flatnonzero((inputs[:6, :6] == inputs[6, :6]).all(axis=1))
        assert causes.tolist() == [-1] * 7 + [asked + 1]
        np.testing.assert_array_equal(targets[7], inputs[asked + 1, :6])
