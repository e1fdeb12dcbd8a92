"""Each layer against a NumPy loop written from its equation."""

import itertools

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hexjax.envs import graph_of
from hexjax.models import (
    Belief,
    CarriedTextEncoder,
    CommandDecoder,
    DistinctTextEncoder,
    DotProductAttention,
    GraphAttention,
    HierarchicalAttention,
    Nodes,
    TextAttention,
)
from hexjax.models.base import score_features
from hexjax.models.decoder import averaged_over_masks, graph_mask

from .by_hand import dense, flax_gru, random_params, softmax

CLOSE = {"atol": 2e-5, "rtol": 1e-4}


def attend(layers, query, items, standardised):
    def term(name, x):
        y = dense(layers[name], x)
        return (y - y.mean()) / np.sqrt(y.var() + 1e-5) if standardised else y

    hidden = [np.tanh(term("item", x) + term("query", query)) for x in items]
    attention = softmax([dense(layers["logit"], h) for h in hidden])
    return attention, sum(alpha * item for alpha, item in zip(attention, items, strict=True))


@pytest.mark.parametrize("standardised", [False, True])
def test_equations_1_to_3(standardised):
    rng, layer = np.random.default_rng(0), TextAttention(standardised)
    graph, tokens, is_real = rng.normal(size=5), rng.normal(size=(9, 5)), np.arange(9) < 6
    params = random_params(layer, graph, tokens, is_real)
    query, attention = jax.jit(layer.apply)(params, graph, tokens, is_real)
    expected, read = attend(params["params"]["scores"], graph, tokens[:6], standardised)
    assert_allclose(attention, np.pad(expected, ((0, 3), (0, 0))), **CLOSE)
    assert_allclose(query, graph + read, **CLOSE)


def test_dot_product_attention():
    rng, layer = np.random.default_rng(0), DotProductAttention(heads=2)
    graph, tokens, is_real = rng.normal(size=5), rng.normal(size=(9, 4)), np.arange(9) < 6
    params = random_params(layer, graph, tokens, is_real)
    query, attention = jax.jit(layer.apply)(params, graph, tokens, is_real)
    layers, reads = params["params"], []
    for head in range(2):
        asked = graph @ layers["query"]["kernel"][..., head] + layers["query"]["bias"][:, head]
        alphas = softmax(tokens[:6] @ asked / 2)
        assert_allclose(attention[:, head], np.pad(alphas, (0, 3)), **CLOSE)
        reads.append(alphas @ tokens[:6])
    assert_allclose(query, graph + dense(layers["output"], np.concatenate(reads)), **CLOSE)


@pytest.mark.parametrize("standardised", [False, True])
def test_equations_4_to_6(standardised):
    rng, layer = np.random.default_rng(0), HierarchicalAttention(standardised)
    subgraph = np.array([0, 0, 0, 2, 2, 2, 3, 4, 4])  # the inventory is empty
    is_real = np.array([1, 1, 1, 1, 0, 1, 1, 0, 0], bool)
    inputs = rng.normal(size=5), rng.normal(size=(9, 5)), subgraph, is_real
    params = random_params(layer, *inputs)
    joint, on_nodes, on_subgraphs = jax.jit(layer.apply)(params, *inputs)

    layers, (query, nodes, *_) = params["params"], inputs
    expected, summaries = np.zeros((9, 5)), []
    for members in ([0, 1, 2], [3, 5], [6]):
        expected[members], summary = attend(layers["nodes"], query, nodes[members], standardised)
        summaries.append(summary)
    attention, read = attend(layers["subgraphs"], query, summaries, standardised)
    assert_allclose(on_nodes, expected, **CLOSE)
    assert_allclose(on_subgraphs, np.insert(attention, 1, 0, axis=0), **CLOSE)
    assert_allclose(joint, query + read, **CLOSE)


@pytest.mark.parametrize("seed", range(3))
def test_graph_attention(seed):
    rng, layer = np.random.default_rng(seed), GraphAttention(6, heads=2, num_relations=4)
    senders, receivers, relations = *rng.integers(5, size=(2, 8)), rng.integers(4, size=8)
    graph = jraph.GraphsTuple(
        nodes=rng.normal(size=(6, 3)),
        edges=relations,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([6]),
        n_edge=np.array([8]),
    )
    params = random_params(layer, graph, seed=seed)
    outputs, attention = jax.jit(layer.apply)(params, graph)

    weights = params["params"]
    z, expected = dense(weights["project"], graph.nodes), np.zeros((2, 8, 2))
    for node, head in itertools.product(range(6), range(2)):
        heard = {None: z[node] + weights["relations"][0]}
        for edge in np.flatnonzero(relations):
            if senders[edge] == node:
                heard[0, edge] = z[receivers[edge]] + weights["relations"][relations[edge]]
            if receivers[edge] == node:
                heard[1, edge] = z[senders[edge]] + weights["relations"][4 + relations[edge]]
        part, (a, b) = slice(3 * head, 3 * head + 3), weights["scorers"][:, head]
        logits = np.array([a @ z[node, part] + b @ message[part] for message in heard.values()])
        alphas = dict(zip(heard, softmax(np.maximum(logits, 0.2 * logits)), strict=True))
        total = sum(alphas[key] * heard[key][part] for key in heard)
        assert_allclose(outputs[node, part], np.where(total > 0, total, np.expm1(total)), **CLOSE)
        for key in heard.keys() - {None}:
            expected[*key, head] = alphas[key]
    assert_allclose(attention, expected, **CLOSE)


def gru(xp, reader, state, embedded):
    """Returns the last state and each token's output. `xp` is NumPy, or JAX for gradients."""
    outputs = []
    for x in embedded:
        x_r, x_z, x_n = xp.split(x @ reader["input_kernel"] + reader["bias"], 3)
        h_r, h_z, h_n = xp.split(state @ reader["hidden_kernel"], 3)
        reset, keep = 1 / (1 + xp.exp(-x_r - h_r)), 1 / (1 + xp.exp(-x_z - h_z))
        state = keep * state + (1 - keep) * xp.tanh(x_n + reset * h_n)
        outputs.append(state @ reader["output_kernel"])
    return state, outputs


def texts_and_arrays(seed, steps=3, envs=2, width=30):
    """Texts drawn from a few, so that some repeat; one is empty and one spans two chunks."""
    rng = np.random.default_rng(seed)
    pool = [rng.integers(1, 7, length).tolist() for length in (0, 1, 2, 2, 3, 9)]
    pool.append(pool[4][::-1])
    texts = {}
    tokens, lengths = np.zeros((steps, envs, width), int), np.zeros((steps, envs, 4), int)
    for at in np.ndindex(steps, envs):
        texts[at] = [pool[index] for index in rng.integers(len(pool), size=3)] + [pool[1]]
        lengths[at] = list(map(len, texts[at]))
        tokens[at][: lengths[at].sum()] = np.concatenate(texts[at])
    return texts, (tokens, lengths, rng.random((steps, envs)) < 0.4)


def carried_by_hand(xp, weights, carry, texts, is_first):
    states, vectors = [list(row) for row in carry], {}
    for (step, env), strings in texts.items():
        vectors[step, env] = []
        for index, name in enumerate(("look", "inventory", "reply", "command")):
            state = states[env][index] * (not is_first[step, env])
            embedded = [weights["embedding"][token] for token in strings[index]]
            states[env][index], outputs = gru(xp, weights[name], state, embedded)
            vectors[step, env] += outputs
    return xp.array(states), vectors


@pytest.mark.slow
def test_the_papers_encoder_and_its_gradients():
    encoder, (texts, arrays) = CarriedTextEncoder(7, 3, 4, 2), texts_and_arrays(0, steps=2)
    carry = np.random.default_rng(0).normal(size=(2, 4, 4)).astype("f")
    params = random_params(encoder, carry, *arrays)

    def ours(params, carry):
        last, vectors = encoder.apply(params, carry, *arrays)
        return last, {at: vectors[at][: arrays[1][at].sum()] for at in texts}

    def by_hand(params, carry, xp=jnp):
        last, vectors = carried_by_hand(xp, params["params"], carry, texts, arrays[2])
        return last, {at: xp.array(rows) for at, rows in vectors.items()}

    def gradients(encode):
        def total(*inputs):
            return sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves(encode(*inputs)))

        return jax.grad(total, argnums=(0, 1))

    got = jax.jit(ours)(params, carry), jax.jit(gradients(ours))(params, carry)
    expected = by_hand(params, carry, np), gradients(by_hand)(params, carry)
    jax.tree.map(lambda a, b: assert_allclose(a, b, **CLOSE), got, expected)


def test_the_distinct_encoder():
    encoder, carry = DistinctTextEncoder(7, 3, 4, 2), np.ones((2, 4), "f")
    encode = jax.jit(encoder.apply)
    params = random_params(encoder, carry, *texts_and_arrays(0)[1])
    weights = params["params"]
    for seed in range(10):
        texts, arrays = texts_and_arrays(seed)
        last, vectors = encode(params, carry, *arrays)
        states = carry.copy()
        for (step, env), strings in texts.items():
            read = [
                gru(np, weights["reader"], np.zeros(4), weights["embedding"][s]) for s in strings
            ]
            ends = np.concatenate([outputs[-1] if outputs else np.zeros(2) for _, outputs in read])
            states[env] = flax_gru(weights["steps"], states[env] * ~arrays[2][step, env], ends)
            context = np.tensordot(states[env], weights["context"]["kernel"], 1)
            context += weights["context"]["bias"]
            expected = [out + context[kind] for kind in range(4) for out in read[kind][1]]
            assert_allclose(vectors[step, env, : len(expected)], expected, **CLOSE)
        assert_allclose(last, states, **CLOSE)


class TestDecoder:
    decoder = CommandDecoder(slots=(0, 1, 2), num_words=4, hidden_size=3)
    belief = Belief(np.array([0.3, -1, 2], "f"), np.array([0, 1, 0, 1], bool), np.float32(0))
    commands = np.array(
        [[0, 0, 0], [1, 1, 0], [1, 3, 0], [2, 1, 1], [2, 1, 3], [2, 3, 1], [2, 3, 3]]
    )

    @pytest.fixture
    def params(self):
        return random_params(self.decoder, self.belief, np.zeros(3, int))

    @pytest.fixture
    def probabilities(self, params):
        weights, found = params["params"], []
        for template, *words in self.commands:
            hidden = flax_gru(weights["template_cell"], self.belief.state, self.belief.state)
            found.append(softmax(dense(weights["template_head"], hidden))[template])
            told = weights["template_embedding"]["embedding"][template]
            for word in words[:template]:
                hidden = flax_gru(weights["word_cell"], hidden, told)
                found[-1] *= softmax(dense(weights["word_head"], hidden)[[1, 3]])[word // 2]
                told = weights["word_embedding"]["embedding"][word]
        return np.array(found)

    def test_scores(self, params, probabilities):
        commands = np.concatenate([self.commands, [[1, 2, 0], [-1, -1, -1]]])  # masked; padding
        scores = self.decoder.apply(params, self.belief, commands, method="score")
        assert_allclose(np.exp(scores), [*probabilities, 0, 0], **CLOSE)
        assert probabilities.sum() == pytest.approx(1)

    def test_pointing_multiplies_the_odds_by_the_attention(self, params, probabilities):
        belief = self.belief.replace(word_attention=np.array([0.1, 0.599, 0, 0.199], "f"))
        one, other = np.exp(self.decoder.apply(params, belief, self.commands[1:3], method="score"))
        assert one / other == pytest.approx(3 * probabilities[1] / probabilities[2], rel=1e-4)
        assert one + other == pytest.approx(probabilities[1:3].sum(), rel=1e-4)

    def test_pointing_multiplies_a_templates_odds_too(self, params, probabilities):
        attention = np.array([0.5, 0.2, 0.3], "f")
        belief = self.belief.replace(template_attention=attention)
        scores = self.decoder.apply(params, belief, self.commands, method="score")
        odds = probabilities * attention[self.commands[:, 0]]
        assert_allclose(np.exp(scores), odds / odds.sum(), rtol=1e-4)

    def test_samples_follow_the_scores(self, params, probabilities):
        draw = jax.vmap(lambda key: self.decoder.apply(params, self.belief, key, method="sample"))
        drawn = np.asarray(jax.jit(draw)(jax.random.split(jax.random.key(0), 20_000)))
        shares = (drawn[:, None] == self.commands).all(axis=-1).mean(axis=0)
        assert shares.sum() == pytest.approx(1)
        assert_allclose(shares, probabilities, atol=0.012)

    def test_likeliest(self, params, probabilities):
        commands, found = self.decoder.apply(params, self.belief, 5, method="likeliest")
        order = np.argsort(-probabilities)[:5]
        assert commands.tolist() == self.commands[order].tolist()
        assert_allclose(found, probabilities[order], **CLOSE)


def test_the_graph_mask():
    def named(words):
        nodes = Nodes(*[jnp.vstack([words, jnp.full_like(words[:1], 9)])] * 2)
        return graph_of(nodes, jnp.array([[0, 1, 1], [0, 0, 2]]))

    words = jnp.array([[3, 7, -1], [0, -1, -1]])
    assert np.flatnonzero(graph_mask(named(words), 1000, 0.1, None)).tolist() == [0, 3, 7]
    assert graph_mask(named(-jnp.ones((2, 3), int)), 1000, 0.1, None).all()
    widened = graph_mask(named(words), 1000, 0.1, jax.random.key(0))
    assert widened[jnp.array([0, 3, 7])].all()
    assert 70 < widened.sum() < 140


@pytest.mark.parametrize(
    ("outside", "error"),
    [([200], 1e-6), ([0.5], 1e-6), ([30, 9, -2], 0.02), ([-2] * 8, 0.002), (range(5, 15), 0.1)],
)
def test_the_average_over_masks_is_near_the_sum_over_every_mask(outside, error):
    """With many favourites the error is that of 100 draws, whose deviation is up to 0.05."""
    logits, exact = np.array([1.0, 0.0, *outside]), 0
    for let_in in itertools.product([0, 1], repeat=len(outside)):
        odds = np.exp(logits) * [1, 1, *let_in]
        exact += np.where(let_in, 0.1, 0.9).prod() * odds / odds.sum()
    mask = np.arange(len(logits)) < 2
    got = np.exp(averaged_over_masks(jnp.array(logits), mask, 0.1))
    assert_allclose(got, exact, atol=error)
    assert got.sum() == pytest.approx(1)


def test_scores_of_any_size():
    assert np.flatnonzero(score_features(jnp.array(-1029))).tolist() == [0, 1, 3, 11]
