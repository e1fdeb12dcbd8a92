"""The baselines' own parts, against NumPy loops."""

import jax
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hexjax.models import (
    ActionValues,
    BagTextEncoder,
    Belief,
    GraphEncoder,
    Nodes,
    RelationalConvolution,
    TemplateValues,
)

from .by_hand import dense, flax_gru, random_params, softmax

CLOSE = {"atol": 2e-5, "rtol": 1e-4}
VALID = np.array([[0, 0, 0], [1, 3, 0], [2, 1, 3], [2, 3, 1], [-1, -1, -1]])
BELIEF = Belief(np.array([0.3, -1, 2], "f"), np.ones(4, bool), np.float32(0), valid_actions=VALID)


def graph_of(nodes, relations):
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=np.array(relations),
        senders=np.array([0, 0, 0, 2, 3]),
        receivers=np.array([1, 2, 3, 1, 1]),
        globals=None,
        n_node=np.array([4]),
        n_edge=np.array([5]),
    )


def test_the_relational_convolution():
    x, layer = np.random.default_rng(0).normal(size=(4, 3)), RelationalConvolution(6, 3)
    graph = graph_of(x, [1, 1, 2, 2, 0])
    params = random_params(layer, graph)
    weights = params["params"]["relations"]["kernel"].reshape(2, 3, 3, 6)
    forward, backward = weights
    heard = [
        (x[1] + x[2]) / 2 @ forward[1] + x[3] @ forward[2],
        x[0] @ backward[1] + x[2] @ backward[2],
        x[0] @ backward[1] + x[1] @ forward[2],
        x[0] @ backward[2],
    ]
    expected = np.maximum(dense(params["params"]["own"], x) + heard, 0)
    assert_allclose(jax.jit(layer.apply)(params, graph)[0], expected, **CLOSE)


@pytest.mark.parametrize("labelled", [True, False])
def test_only_a_labelled_encoder_tells_relations_apart(labelled):
    nodes, encoder = (
        Nodes(np.arange(1, 5)[:, None], None),
        GraphEncoder(5, 3, 4, 2, labelled=labelled),
    )
    graphs = graph_of(nodes, [1, 1, 2, 2, 0]), graph_of(nodes, [2, 1, 1, 1, 0])
    params, encode = random_params(encoder, graphs[0]), jax.jit(encoder.apply)
    one, other = (encode(params, graph)[0] for graph in graphs)
    assert np.allclose(one, other) != labelled


def check_policy(decoder, params, expected):
    def call(method, *arguments):
        return decoder.apply(params, BELIEF, *arguments, method=method)

    asked = np.concatenate([VALID, [[1, 2, 0]]])  # with padding, and one that is not valid
    assert_allclose(np.exp(jax.jit(lambda: call("score", asked))()), [*expected, 0, 0], **CLOSE)
    commands, chances = jax.jit(lambda: call("likeliest", 5))()
    assert commands[:4].tolist() == VALID[np.argsort(-expected)].tolist()
    assert_allclose(chances, [*np.sort(expected)[::-1], 0], **CLOSE)
    keys = jax.random.split(jax.random.key(0), 20_000)
    drawn = np.asarray(jax.jit(jax.vmap(lambda key: call("sample", key)))(keys))
    assert_allclose((drawn[:, None] == VALID[:4]).all(axis=-1).mean(axis=0), expected, atol=0.012)


def test_each_token_has_its_texts_bag():
    encoder, tokens, lengths = BagTextEncoder(9, 3), [4, 2, 4, 7, 1, 8, 5], [3, 0, 1, 2]
    given = np.zeros((1, 0)), np.array([[tokens]]), np.array([[lengths]]), np.ones((1, 1), bool)
    params = random_params(encoder, *given)
    table = params["params"]["embedding"]
    bags = (2 * table[4] + table[2]) / 2, table[7] / 2**0.5, (table[1] + table[8]) / 3**0.5
    vectors = jax.jit(encoder.apply)(params, *given)[1]
    assert_allclose(vectors[0, 0, :6], np.repeat(bags, [3, 1, 2], axis=0), **CLOSE)


@pytest.mark.parametrize("recurrent", [True, False])
def test_drrn_draws_from_a_softmax_of_its_values(recurrent):
    decoder = ActionValues((0, 1, 2), 4, 3, recurrent)
    params = random_params(decoder, BELIEF, VALID[0])
    weights, values = params["params"], []
    for template, *words in VALID[:4]:
        read = np.tanh(weights["template_embedding"]["embedding"][template])
        for word in weights["word_embedding"]["embedding"][words[:template]]:
            read = flax_gru(weights["cell"], read, word) if recurrent else read + word
        hidden = dense(weights["of_state"], BELIEF.state) + dense(weights["of_command"], read)
        values.append(dense(weights["head"], np.maximum(hidden, 0))[0])
    got = jax.jit(decoder.apply)(params, BELIEF, VALID[2])
    assert_allclose([got.chosen, got.best], [[values[2]], [max(values)]], **CLOSE)
    assert np.ptp(values) > 0.01
    check_policy(decoder, params, softmax(values))


def test_tdqn_draws_as_if_it_drew_again_until_the_command_was_valid():
    decoder = TemplateValues((0, 1, 2), 4)
    params = random_params(decoder, BELIEF, VALID[0])
    heads = params["params"]["word_heads"]
    templates = dense(params["params"]["template_head"], BELIEF.state)
    first, second = np.tensordot(BELIEF.state, heads["kernel"], 1) + heads["bias"]
    got = jax.jit(decoder.apply)(params, BELIEF, VALID[1])
    assert_allclose(got.chosen[:2], [templates[1], first[3]], **CLOSE)
    assert_allclose(got.best, [templates.max(), first.max(), second.max()], **CLOSE)
    assert got.is_used.tolist() == [True, True, False]
    t, f, s = map(softmax, (templates, first, second))
    odds = np.array([t[0], t[1] * f[3], t[2] * f[1] * s[3], t[2] * f[3] * s[1]])
    check_policy(decoder, params, odds / odds.sum())
