"""The dense path against a NumPy loop, and the fast path against the dense one."""

import dataclasses
import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import memjax
from memjax import DNC, FULL, LSTM, SIMPLIFIED, DNCCell, DNCConfig, init_params, unroll
from memjax.dnc.lstm import LSTMState, drive_from, init_lstm, unroll_lstm
from runjax import UserError

FEATURES, OUTPUTS = 3, 2
SMALL = DNCConfig(hidden_size=5, cells=6, word_size=4, read_heads=2)


def random_params(config, seed, addressing=SIMPLIFIED):
    """Every parameter random, so that a bias or a scale left out would show."""
    shapes = jax.eval_shape(
        lambda: init_params(jax.random.key(0), config, FEATURES, OUTPUTS, addressing)
    )
    random = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: random.normal(0, 0.6, leaf.shape).astype("f"), shapes)


def random_sequence(steps, seed):
    """Seed 0 is all real, seed 1 all padding, and the others have holes."""
    random = np.random.default_rng(seed)
    mask = random.random(steps) < {0: 1, 1: 0}.get(seed, 0.7)
    return random.normal(size=(steps, FEATURES)).astype("f"), mask


def assert_close(got, expected, tolerance=1e-4):
    chex.assert_trees_all_close(got, expected, rtol=tolerance, atol=tolerance)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def look_up(memory, key, strength):
    cosines = [row @ key / np.sqrt((row @ row + 1e-6) * (key @ key + 1e-6)) for row in memory]
    return softmax(np.array(cosines) * (1 + np.log1p(np.exp(strength))))


def allocate(usage):
    weights, product = np.zeros(len(usage)), 1.0
    for cell in sorted(range(len(usage)), key=lambda cell: usage[cell]):
        weights[cell] = (1 - usage[cell]) * product
        product *= usage[cell]
    return weights


def numpy_dnc(params, config, inputs, is_full, restarts=()):
    """The papers' equations in float64, cell by cell. Yields output, reads, write and usage."""
    p = jax.tree.map(np.float64, params)
    cells, width, heads = config.cells, config.word_size, config.read_heads
    h = c = np.zeros(config.hidden_size)
    memory, usage, precedence = np.zeros((cells, width)), np.zeros(cells), np.zeros(cells)
    links, read_weights = np.zeros((cells, cells)), np.zeros((heads, cells))
    for step, x in enumerate(inputs):
        if step in restarts:
            h = c = np.zeros(config.hidden_size)
        seen = (
            np.append(x, read_weights @ memory * (step not in restarts)) if config.feedback else x
        )
        lstm = p["controller"]
        i, f, g, o = np.split(seen @ lstm["input"] + h @ lstm["recurrent"] + lstm["bias"], 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        normed = (h - h.mean()) / np.sqrt(h.var() + 1e-6) * p["norm"]["scale"] + p["norm"]["bias"]
        layers = dict(p["interface"])
        stored = layers.pop("input_columns", None)
        out = {name: normed @ layer["kernel"] + layer["bias"] for name, layer in layers.items()}
        keys = out["read_keys"].reshape(heads, width)
        if config.input_columns:
            out["write_vector"][-config.input_columns :] = x @ stored
            keys[:, -config.input_columns :] = 0

        if is_full:
            for head in range(heads):
                usage = usage * (1 - sigmoid(out["free_gates"][head]) * read_weights[head])
            share = sigmoid(out["allocation_gate"])
            similar = look_up(memory, out["write_key"], out["write_strength"])
            write = sigmoid(out["write_gate"]) * (share * allocate(usage) + (1 - share) * similar)
            usage = usage + write - usage * write
        else:
            write = sigmoid(out["write_gate"]) * allocate(usage)
            usage = usage + write
        for n in range(cells):
            memory[n] *= 1 - write[n] * sigmoid(out["erase"])
            memory[n] += write[n] * out["write_vector"]
            for m in set(range(cells)) - {n}:
                links[n, m] = (1 - write[n] - write[m]) * links[n, m] + write[n] * precedence[m]
        precedence = (1 - write.sum()) * precedence + write

        for head in range(heads):
            weights = look_up(memory, keys[head], out["read_strengths"][head])
            if is_full:
                back, content, forth = softmax(out["read_modes"].reshape(heads, 3)[head])
                before = read_weights[head]
                weights = back * links.T @ before + content * weights + forth * links @ before
            read_weights[head] = weights
        reads = (read_weights @ memory).ravel()
        y = h @ p["output"]["bypass"] + reads @ p["output"]["reads"] + p["output"]["bias"]
        yield y, read_weights.copy(), write, usage


@pytest.mark.parametrize(
    ("addressing", "changes", "steps"),
    [
        (SIMPLIFIED, {}, 6),
        (SIMPLIFIED, {"feedback": True, "input_columns": 1}, 15),
        (SIMPLIFIED, {"cells": 1, "read_heads": 1}, 3),
        (FULL, {}, 4),
        (FULL, {"feedback": True}, 12),
    ],
)
def test_dense_path_equals_a_numpy_loop(addressing, changes, steps):
    config = dataclasses.replace(SMALL, **changes)
    run = jax.jit(lambda p, x, mask: unroll(p, config, x, mask, addressing=addressing, dense=True))
    for seed in (0, 2, 3, 4, 5):
        params, (inputs, mask) = (
            random_params(config, seed, addressing),
            random_sequence(steps, seed),
        )
        outputs, _, trace = jax.device_get(run(params, inputs, mask))
        got = outputs, trace.read_weights, trace.write_weights, trace.usage
        expected = numpy_dnc(params, config, inputs[mask], addressing is FULL)
        for step, wanted in zip(np.flatnonzero(mask), expected, strict=True):
            assert_close(tuple(leaf[step] for leaf in got), wanted, 3e-4)
        assert not any(leaf[~mask].any() for leaf in jax.tree.leaves((outputs, trace)))


def results_and_gradients(config, dense, split, read_at, params, inputs, mask):
    """Runs in two parts if `split`, and differentiates a sum that touches every result."""

    def run(params, inputs):
        state = (
            unroll(params, config, inputs[:split], mask[:split], dense=dense)[1] if split else None
        )
        outputs, state, trace = unroll(
            params, config, inputs[split:], mask[split:], state, read_at=read_at, dense=dense
        )
        assert state.steps == (
            None if dense or len(inputs) == 1 else len(inputs)
        )  # which path was taken
        results = outputs, state.replace(steps=None), trace
        return sum(jnp.sin(leaf + 1).sum() for leaf in jax.tree.leaves(results)), results

    return jax.grad(run, (0, 1), has_aux=True)(params, inputs)


PATHS = {  # sizes, steps, where the sequence is cut in two, and read_at
    "spare cells": ({"cells": 11, "input_columns": 2}, 4, 0, None),
    "full, continued": ({"cells": 7, "read_heads": 3, "word_size": 5}, 7, 3, [3, 0]),
    "one cell": ({"cells": 1, "read_heads": 1}, 1, 0, None),
    "hops": ({"hops": 2, "word_size": 3, "controller": "feedforward"}, 5, 2, None),
}


@pytest.mark.parametrize("feedback", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "case", ["spare cells", *(pytest.param(name, marks=pytest.mark.slow) for name in [*PATHS][1:])]
)
def test_fast_path_equals_dense_path(feedback, case):
    changes, steps, split, read_at = PATHS[case]
    config = dataclasses.replace(SMALL, feedback=feedback, **changes)
    fast, dense = (
        jax.jit(functools.partial(results_and_gradients, config, dense, split, read_at))
        for dense in (False, True)
    )
    for seed in range(12):
        arguments = random_params(config, seed), *random_sequence(steps, seed)
        got, expected = fast(*arguments), dense(*arguments)
        assert_close(got[1], expected[1])
        assert_close(got[0], expected[0], 2e-3)


@pytest.mark.parametrize("feedback", [False, True])
@pytest.mark.slow
def test_restarts_empty_the_controller_on_both_paths(feedback):
    config = dataclasses.replace(SMALL, feedback=feedback)
    params, (inputs, _) = random_params(config, 0), random_sequence(6, 0)
    mask, restarts = np.array([[1, 1, 1, 0, 1, 1], [0, 0, 1, 1, 0, 1]], bool)

    def run(inputs, dense):
        outputs = unroll(params, config, inputs, mask, restarts=restarts, dense=dense)[0]
        return jnp.sin(outputs).sum(), outputs

    fast, dense = (
        jax.jit(jax.grad(run, has_aux=True), static_argnums=1)(inputs, d) for d in (0, 1)
    )
    expected = [step[0] for step in numpy_dnc(params, config, inputs[mask], False, (2, 4))]
    assert_close(fast[1][mask], np.array(expected, "f"))
    assert_close(fast, dense)


def test_hops_equal_a_numpy_loop():
    config = dataclasses.replace(SMALL, hops=2, read_heads=1, controller="feedforward")
    p, (inputs, _) = random_params(config, 0), random_sequence(4, 0)
    outputs, _, trace = jax.jit(lambda p: unroll(p, config, inputs))(p)

    h = np.tanh(inputs @ p["controller"]["input"] + p["controller"]["bias"])
    normed = (h - h.mean(1, keepdims=True)) / np.sqrt(h.var(1, keepdims=True) + 1e-6)
    normed = normed * p["norm"]["scale"] + p["norm"]["bias"]
    out = {name: normed @ layer["kernel"] + layer["bias"] for name, layer in p["interface"].items()}
    cells = out["write_vector"][:3].reshape(3, 3, 4)
    hints, mixer = 0.1 * out["read_keys"][3].reshape(3, 4), p["hops"]
    keys = [0.5 * out["write_vector"][3, :4] + hints[0]]
    for hop in range(2):
        key, or_nothing = keys[-1], [*cells[:, hop], np.zeros(4)]
        weights = look_up(or_nothing, key, out["read_strengths"][3])[:3]
        assert_close(trace.read_weights[3, hop], np.pad(weights, (0, 3)))
        read = 0.5 * weights @ cells[:, hop + 1]
        mixed = np.r_[key, read, key * read] @ mixer["first"][hop] + mixer["bias"][hop]
        keys.append(key + read + mixed.clip(0) @ mixer["second"][hop] + hints[hop + 1])
    output = p["output"]
    assert_close(
        outputs[3],
        h[3] @ output["bypass"]
        + np.r_[keys[0], 2 * (keys[2] - keys[1])] @ output["reads"]
        + output["bias"],
    )


@pytest.mark.parametrize("dense", [False, True])
def test_write_dropout_empties_whole_cells_in_training_alone(dense):
    config = dataclasses.replace(SMALL, cells=200, write_dropout=0.3, controller="feedforward")
    params, (inputs, _) = random_params(config, 0), random_sequence(200, 0)
    run = jax.jit(
        lambda key: unroll(params, config, inputs, dropout_key=key, dense=dense)[1].memory
    )
    whole, holed = run(None).words, run(jax.random.key(0)).words
    is_kept = np.asarray(holed.any(axis=1))
    assert whole.any(axis=1).all() and 0.6 < is_kept.mean() < 0.8
    assert_close(holed[is_kept], whole[is_kept])


@pytest.mark.parametrize(("block", "most"), [(1, 2), (2, 3)])
def test_a_stream_is_not_compiled_again_at_each_step(block, most):
    config, seen = dataclasses.replace(SMALL, cells=12), set()
    params, state = random_params(config, 0), None
    for _ in range(6):
        seen.add(jax.tree.structure(state))  # which is what `jit` compiles for
        run = functools.partial(unroll, params, config)
        state = jax.eval_shape(run, np.ones((block, FEATURES), "f"), None, state)[1]
    assert len(seen) == most


@pytest.mark.parametrize("model", [DNC(2, SMALL), DNC(2, SMALL, FULL), LSTM(2, 3)], ids=range(3))
def test_the_dtype_follows_the_inputs(model):
    def run(inputs, state=None):
        return model.init_with_output(jax.random.key(0), inputs, None, state)[0]

    inputs = jnp.ones((3, FEATURES), jnp.bfloat16)
    assert {leaf.dtype for leaf in jax.tree.leaves(jax.eval_shape(run, inputs))} == {inputs.dtype}
    carried = jax.eval_shape(run, inputs, model.initial_state())[1]
    chex.assert_trees_all_equal_dtypes(carried, model.initial_state())


def test_dense_path_takes_over_where_the_fast_one_is_not_exact():
    def steps_after(*lengths, addressing=SIMPLIFIED, state=None):
        params = random_params(SMALL, 0, addressing)
        for length in lengths:
            run = functools.partial(unroll, params, SMALL, addressing=addressing)
            state = jax.eval_shape(run, np.ones((length, FEATURES)), None, state)[1]
        return state.steps

    assert steps_after(6) == steps_after(2, 4) == 6
    assert steps_after(7) is steps_after(2, 5) is steps_after(2, addressing=FULL) is None
    assert steps_after(2, state=DNC(OUTPUTS, SMALL).initial_state()) is None


def test_a_shut_write_gate_still_takes_its_cell():
    params = random_params(SMALL, 0)
    params["interface"]["write_gate"]["bias"][:] = -500
    for dense in (False, True):
        run = jax.jit(functools.partial(unroll, config=SMALL, dense=dense))
        trace = run(params, inputs=np.ones((4, FEATURES)))[2]
        assert trace.write_weights.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_a_full_memory_fills_up_and_then_stops_changing():
    params = random_params(SMALL, 0)
    params["interface"]["write_gate"]["kernel"][:] = params["interface"]["write_gate"]["bias"][
        :
    ] = 0
    trace = jax.jit(lambda x: unroll(params, SMALL, x)[2])(random_sequence(90, 0)[0])
    # Every cell is half used, so equation 2 gives 1/2, 1/4, ... times the gate of 1/2.
    np.testing.assert_allclose(trace.write_weights[6], 0.5 ** np.arange(2, 8), rtol=1e-6)
    assert trace.usage.max() <= 1
    assert trace.write_weights[-1].sum() < 1e-3


@pytest.mark.parametrize("addressing", [SIMPLIFIED, pytest.param(FULL, marks=pytest.mark.slow)])
def test_gradients_are_finite_on_an_empty_memory_and_beside_nan_padding(addressing):
    model = DNC(OUTPUTS, SMALL, addressing)
    inputs = np.zeros((2, 3, FEATURES), "f")
    mask = np.array([[True, True, False], [False] * 3])
    inputs[~mask] = np.nan
    # With no biases, as at first, these inputs make every key and every row zero.
    drawn = random_params(SMALL, 0, addressing)
    params = {"params": jax.tree.map(lambda leaf: leaf * (leaf.ndim > 1), drawn)}
    gradients = jax.jit(jax.grad(lambda p: model.apply(p, inputs, mask)[0].sum()))(params)
    chex.assert_tree_all_finite(gradients)
    np.testing.assert_array_equal(gradients["params"]["output"]["bias"], [2, 2])


def test_cell_under_nn_rnn_equals_the_sequence_module():
    config = dataclasses.replace(SMALL, feedback=True)
    params = random_params(config, 0)
    inputs, lengths = np.random.default_rng(0).normal(size=(3, 5, FEATURES)), np.array([5, 2, 1])
    mask = np.arange(5) < lengths[:, None]
    rnn = nn.RNN(DNCCell(OUTPUTS, config), return_carry=True)
    shapes = jax.eval_shape(rnn.init, jax.random.key(0), inputs)
    chex.assert_trees_all_equal_shapes(shapes["params"]["cell"], params)
    carry, results = jax.jit(rnn.apply)({"params": {"cell": params}}, inputs, seq_lengths=lengths)
    outputs, state, trace = jax.jit(DNC(OUTPUTS, config).apply)({"params": params}, inputs, mask)
    assert_close(carry, state.replace(steps=None))
    assert_close(*jax.tree.map(lambda leaf: leaf[mask], (results, (outputs, trace))))


def test_dropout_touches_the_bypass_alone():
    model, inputs = DNC(OUTPUTS, SMALL), np.ones((2, 4, FEATURES))
    params = random_params(SMALL, 0)
    noisy = jax.jit(
        lambda params: model.apply(
            {"params": params}, inputs, deterministic=False, rngs={"dropout": jax.random.key(0)}
        )
    )
    outputs, _, trace = noisy(params)
    assert not np.allclose(outputs[0], outputs[1])
    assert_close(trace.read_weights[0], trace.read_weights[1])
    params["output"]["bypass"][:] = 0
    assert_close(*noisy(params)[0])


def test_lstm_derivatives_agree_with_finite_differences():
    with jax.enable_x64():
        params = init_lstm(jax.random.key(0), FEATURES, 2, 10.0)
        inputs, mask = (
            np.random.default_rng(0).normal(size=(3, FEATURES)),
            np.array([1, 0, 1], bool),
        )
        run = jax.jit(lambda p, h, x: unroll_lstm(p["recurrent"], h, drive_from(p, x), mask, None))
        check_grads(run, (params, LSTMState.empty(2), inputs), order=1)


def test_plain_lstm_continues_from_its_state():
    model, inputs = LSTM(OUTPUTS, 4), random_sequence(4, 0)[0]
    run = functools.partial(jax.jit(model.apply), jax.jit(model.init)(jax.random.key(0), inputs))
    whole, _, trace = run(inputs)
    assert trace is None
    assert_close(run(inputs[2:], None, run(inputs[:2])[1])[0], whole[2:])


def test_allocation_by_hand():
    weights = memjax.allocation_weights(jnp.array([0.5, 0.2, 1.0]))
    np.testing.assert_allclose(weights, [0.5 * 0.2, 0.8, 0], rtol=1e-6)


@pytest.mark.parametrize(
    "change",
    [{"cells": 0}, {"word_size": 2.5}, {"bypass_dropout": 1}, {"input_columns": 32}],
    ids=str,
)
def test_impossible_sizes_are_refused_by_name(change):
    with pytest.raises(UserError, match=next(iter(change))):
        DNCConfig(**change)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"inputs": np.ones((0, FEATURES))}, "at least one step"),
        ({"inputs": np.ones((2, 7))}, "7 features"),
        ({"mask": np.ones(3)}, "mask"),
        ({"read_at": np.ones(1)}, "read_at"),
        ({"read_at": [2]}, "read_at"),
        ({"addressing": FULL}, "lack"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(arguments, complaint):
    with pytest.raises(UserError, match=complaint):
        unroll(random_params(SMALL, 0), SMALL, **{"inputs": np.ones((2, FEATURES))} | arguments)
