"""The chain reader: what reaches its answer, and the examples that it is trained on."""

import dataclasses

import jax
import numpy as np
import pytest

import memjax
from memjax.data.vectoriser import Vectoriser
from memjax.dnc.chain import _address
from memjax.supervised.examination import Examination
from memjax.supervised.readers import reader_of
from memjax.supervised.split import Split
from runjax import UserError

CONFIG = memjax.FitConfig(model="chain", dnc=memjax.DNCConfig(8, hops=2, read_strength=10.0))


@pytest.mark.parametrize(
    ("link", "strength", "read"),
    [
        (0, 20, {0: 0.5, 1: 0.5}),  # before the last read
        (1, 40, {3: 1}),
        (2, 40, {1: 1}),
        (3, -40, {0: 1 / 3, 1: 1 / 3, 4: 1 / 3}),  # not again
        (4, 40, {4: 1}),  # the latest match
        (5, 40, {}),
    ],
)
def test_each_link_picks_among_the_cells_that_match(link, strength, read):
    scores, last = np.float32([15, 15, 15, 0, 15]), np.eye(5, dtype="f")[2]
    weights = _address(scores, strength * np.eye(6, dtype="f")[link], last, last)
    np.testing.assert_allclose(weights, [read.get(cell, 0) for cell in range(5)], atol=1e-3)


@pytest.mark.slow
def test_untrained_hops_follow_shared_words_and_only_what_is_read_counts():
    facts = [f"a{n} maps to b{n}" for n in range(4)] + [f"b{n} maps to c{n}" for n in range(4)]
    asked = [memjax.Example(facts, n % 2, f"where is a{n}") for n in range(4)]
    vectoriser = Vectoriser.fit(asked, "random")
    reader = reader_of(CONFIG, memjax.SIMPLIFIED, vectoriser)
    params = reader.init(jax.random.key(0))

    def examine(examples):
        return Examination(reader, params, *vectoriser.encode(examples, CONFIG.words_per_step))

    reads = examine(asked).head_reads()[0]
    assert reads.argmax(axis=2).tolist() == [[n, 4 + n] for n in range(4)]
    # Without the sentences that are hardly read, or beside a longer example, nothing changes.
    kept = [facts[at] for at in np.flatnonzero(reads[0].max(axis=0) > 1e-3)]
    assert len(kept) < len(facts)
    edited = [dataclasses.replace(asked[0], chunks=each) for each in (kept, facts[:4], facts * 3)]
    whole, (same, other, _) = examine(asked).probabilities[0], examine(edited).probabilities
    assert abs(same - whole).max() < 1e-3 < abs(other - whole).max()


def test_examples_are_drawn_by_their_priority():
    split = Split(np.full(1000, 5), CONFIG)
    priorities = np.where(np.arange(1000) < 100, 1, 0.1)
    own = split.train(0)
    drawn = np.hstack([at[0, w[0] > 0] for at, w, _ in split.batches([0], 0, priorities[None])])
    counts = np.bincount(drawn, minlength=1000)
    assert counts.sum() == len(own) and not counts[split.dev(0)].any()
    assert abs(counts[own] - priorities[own] / priorities[own].mean()).max() < 1


def test_wiring_that_it_lacks_is_refused(tmp_path):
    examples = [memjax.Example(["a"], n, "b") for n in range(2)]
    with pytest.raises(UserError, match="try --model dnc"):
        memjax.fit(examples, examples, tmp_path, CONFIG)
