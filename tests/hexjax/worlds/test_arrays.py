import jax
import numpy as np
import pytest

from hexjax.worlds.arrays import pick_several, true_indices


@pytest.mark.parametrize(("length", "size"), [(5, 8), (64, 64), (333, 40)])
def test_true_indices_are_numpys(length, size):
    masks = np.random.default_rng(0).random((51, length)) < np.linspace(0, 1, 51)[:, None]
    found, overflows = jax.jit(jax.vmap(lambda mask: true_indices(mask, size)))(masks)
    assert found.tolist() == [[*np.flatnonzero(mask), *[length] * size][:size] for mask in masks]
    assert overflows.tolist() == (masks.sum(axis=1) > size).tolist()


def test_several_are_picked_even_where_the_noise_ties():
    picked = pick_several(np.array([True, False, True, True]), 2, np.array([7, 9, 7, 7]))
    assert picked.tolist() == [True, False, True, False]
