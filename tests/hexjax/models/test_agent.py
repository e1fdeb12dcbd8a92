"""The whole agent, on inputs from the bundled game."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hexjax import Game, ModelConfig, play
from hexjax.envs.observations import Encoder
from hexjax.envs.packing import Packer
from hexjax.envs.stories import story_vocabulary
from hexjax.explain import attended_substrings, node_importance, reasons, triple_weights
from hexjax.knowledge import KnowledgeGraph
from hexjax.language import Subwords
from hexjax.models import Needs, hex_rl, qbert
from hexjax.models.importance import filled_slots
from hexjax.models.subgraphs import split

from .by_hand import random_params

CONFIG = ModelConfig(
    embedding_size=6,
    hidden_size=8,
    node_size=4,
    graph_size=5,
    max_tokens=96,
    max_triples=48,
    distant_facts=False,
)


@pytest.fixture(scope="module")
def turns(solution):
    with Game("belfry", valid_actions="off") as game:
        subwords = Subwords.train(game.story.prose(), 2000)
        return Encoder(story_vocabulary(game, subwords), CONFIG, Needs()), list(
            play(game, solution)
        )


@pytest.fixture(scope="module")
def run(turns):
    """From one step's inputs to its belief and trace, under random parameters."""
    encoder, rng = turns[0], np.random.default_rng(0)
    agent = hex_rl(encoder.spec)

    def batched(inputs):
        return agent.initial_carry(1), jax.tree.map(lambda array: array[None, None], inputs)

    shapes = jax.eval_shape(agent.init, jax.random.key(0), *batched(encoder.blank()))
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype("f"), shapes)

    @jax.jit
    def run(inputs):
        return jax.tree.map(lambda array: array[0, 0], agent.apply(params, *batched(inputs))[1:])

    return run


@pytest.fixture
def turn(turns):
    return turns[1][11]


@pytest.fixture
def inputs(turns, turn):
    return turns[0].encode(turn.observation, turn.graph)


def test_padding_changes_nothing(turns, turn, inputs, run):
    encoder = turns[0]
    roomy = dataclasses.replace(CONFIG, max_tokens=150, max_triples=80)
    padded = Encoder(encoder.vocabulary, roomy, Needs()).encode(turn.observation, turn.graph)
    (belief, trace), (other, other_trace) = run(inputs), run(padded)
    assert_allclose(belief.state, other.state, atol=1e-5)
    assert (belief.word_mask == other.word_mask).all()
    weights = triple_weights(other_trace)
    assert_allclose(np.pad(triple_weights(trace), (0, 32)), weights, atol=1e-6)


def shuffled(graph, rng):
    order = np.append(0, 1 + rng.permutation(graph.n_node[0] - 1))  # the player stays first
    places = np.argsort(order)
    nodes = jax.tree.map(lambda array: array[order], graph.nodes)
    senders, receivers = places[graph.senders], places[graph.receivers]
    return graph._replace(nodes=nodes, senders=senders, receivers=receivers)


@pytest.mark.parametrize("seed", range(3))
def test_node_order_changes_nothing(inputs, run, seed):
    rng = np.random.default_rng(seed)
    mixed = inputs.replace(graph=shuffled(inputs.graph, rng))
    (belief, trace), (other, other_trace) = run(inputs), run(mixed)
    assert_allclose(belief.state, other.state, atol=1e-5)
    weights = triple_weights(trace)
    assert_allclose(weights, triple_weights(other_trace), atol=1e-6)


def test_a_triple_matters_until_it_is_deleted(inputs, run):
    edges, place = inputs.graph.edges.copy(), np.flatnonzero(run(inputs)[1].subgraphs.edges)[0]
    edges[place] = 0
    without = inputs.replace(graph=inputs.graph._replace(edges=edges))
    belief, trace = run(without)
    assert np.abs(belief.state - run(inputs)[0].state).max() > 1e-4
    weights = triple_weights(trace)
    assert (weights[place], weights.sum()) == (0, pytest.approx(1))


def test_empty_inputs_are_harmless(turns, run):
    blank = turns[0].blank()
    belief, trace = run(blank)
    assert np.isfinite(belief.state).all()
    assert belief.word_mask.all()
    assert not triple_weights(trace).any()


def test_the_mask_has_every_word_of_every_node(turns, inputs, run):
    words = {turns[0].vocabulary.words[i] for i in np.flatnonzero(run(inputs)[0].word_mask)}
    assert {"storm", "lamp", "oak", "door", "notice"} <= words
    assert not {"apple", "bell"} & words


@pytest.mark.parametrize("factory", [hex_rl, qbert])
@pytest.mark.slow
def test_a_word_outside_the_graph_is_said_as_often_as_in_training(turns, inputs, factory):
    spec, bell = turns[0].spec, turns[0].vocabulary.words.index("bell")
    agent = factory(dataclasses.replace(spec, graph_dropout=0.0))
    batch = agent.initial_carry(1), jax.tree.map(lambda array: array[None, None], inputs)
    params = random_params(agent, *batch)
    head = params["params"]["decoder"]["word_head"]
    head["kernel"][:], head["bias"][:], head["bias"][bell] = 0, -20, 50
    head["bias"][turns[0].vocabulary.words.index("lamp")] = 0

    @jax.jit
    def chance(keys):
        beliefs = jax.tree.map(lambda array: array[0], agent.apply(params, *batch, keys)[1])
        along = agent.apply(params, beliefs, np.zeros((1, 3), int), method="distributions")
        return jax.numpy.exp(along.words[0, 0, bell])

    in_training = jax.vmap(chance)(jax.random.split(jax.random.key(0), (1000, 1, 1))).mean()
    assert chance(None) == pytest.approx(in_training.item(), abs=0.025)
    assert chance(None) == pytest.approx(spec.mask_dropout, rel=1e-4)


def test_overflow_keeps_the_newest_and_is_counted(turns, turn):
    tight = dataclasses.replace(CONFIG, max_tokens=16, max_triples=8)
    encoder = Encoder(turns[0].vocabulary, tight, Needs())
    inputs, lost = encoder.counted(turn.observation, turn.graph, [])
    assert lost == {"tokens": True, "triples": True, "actions": False}
    look = encoder.vocabulary.tokeniser.encode(turn.observation.look)
    assert inputs.tokens[: inputs.lengths[0]].tolist() == look[-inputs.lengths[0] :]
    assert ("you", "in", "vestry") in encoder.graph(turn.graph).edges


@pytest.mark.parametrize("grounded", [True, False])
def test_a_decoder_needs_no_slots(turns, inputs, grounded):
    class Own(nn.Module):
        num_words: int

    spec = turns[0].spec
    agent = hex_rl(dataclasses.replace(spec, grounded=grounded)).clone(decoder=Own(spec.num_words))
    inputs = inputs.replace(subgraphs=split(inputs.graph, "relations"))

    def believe(key):
        tokens = np.zeros((CONFIG.max_tokens, CONFIG.graph_size), "f")
        return agent.init_with_output(key, inputs, tokens, None, method="believe")[0][0]

    assert jax.eval_shape(believe, jax.random.key(0)).state.shape == (CONFIG.hidden_size,)


def test_the_default_network_reads_a_fact_about_another_room(turns, turn, inputs):
    agent = hex_rl(dataclasses.replace(turns[0].spec, distant_facts=True))
    place = turns[0].graph(turn.graph).edges.index(("oak door", "in", "nave"))
    edges = inputs.graph.edges * (np.arange(48) != place)
    both = [inputs, inputs.replace(graph=inputs.graph._replace(edges=edges))]
    batch = agent.initial_carry(2), jax.tree.map(lambda *arrays: np.stack(arrays)[None], *both)
    states = jax.jit(agent.apply)(random_params(agent, *batch), *batch)[1].state[0]
    assert np.abs(states[0] - states[1]).max() > 1e-4


@pytest.mark.parametrize("grounded", [True, False])
def test_a_new_graph_encoder_is_the_one_that_reasons_come_from(turns, inputs, grounded):
    class Mine(nn.Module):
        @nn.compact
        def __call__(self, graph, key=None):
            return self.param("mine", nn.initializers.ones, (len(graph.nodes.words), 5)), None

    agent = hex_rl(dataclasses.replace(turns[0].spec, grounded=grounded)).clone(
        graph_encoder=Mine()
    )
    batch = agent.initial_carry(1), jax.tree.map(lambda array: array[None, None], inputs)
    params = jax.eval_shape(agent.init, jax.random.key(0), *batch)["params"]
    assert [*params["graph_encoder"], *params["subgraph_encoder"]] == ["mine", "mine"]


def test_packing_loses_nothing(turns, inputs):
    packer = Packer(turns[0].blank())
    unpacked = packer.unpack(packer.pack([turns[0].blank(), inputs]))
    jax.tree.map(lambda got, wanted: assert_allclose(got[1], wanted), unpacked, inputs)


def test_triple_weights_by_hand(inputs, run):
    graph = (trace := jax.device_get(run(inputs)[1])).subgraphs
    expected = np.zeros(len(graph.edges))
    for node, part in enumerate(graph.nodes.subgraph[graph.nodes.subgraph < 4]):
        importance = np.mean(trace.node_attention[node] * trace.subgraph_attention[part])
        assert node_importance(trace, graph)[node] == pytest.approx(importance, abs=1e-6)
        heard = (graph.senders == node) * trace.edge_attention[0].sum(axis=1)
        heard += (graph.receivers == node) * trace.edge_attention[1].sum(axis=1)
        expected += importance * heard / heard.sum()
    assert_allclose(triple_weights(trace, graph), expected, atol=1e-6)
    assert expected.sum() == pytest.approx(1)


def test_a_command_weighs_the_nodes_that_it_points_at(turns, inputs, run):
    belief, trace = run(inputs)
    graph = trace.subgraphs
    lamp, slots = turns[0].vocabulary.words.index("lamp"), turns[0].spec.slots
    plain, is_lamp = node_importance(trace, graph), (graph.nodes.words == lamp).any(axis=1)
    assert is_lamp.sum() == 2  # among the attributes, and in the inventory
    assert belief.word_attention[lamp] == pytest.approx(plain[is_lamp].sum())
    assert_allclose(trace.affordances.sum(axis=1), 1, rtol=1e-5)
    for count in range(2):
        template = slots.index(count)
        afforded = plain * trace.affordances[:, template]
        assert belief.template_attention[template] == pytest.approx(float(afforded.sum()), rel=1e-4)
        readings = [afforded, plain * is_lamp][: 1 + count]
        expected = np.mean([reading / reading.sum() for reading in readings], axis=0)
        command = filled_slots(slots, np.array([template, lamp, 0]))
        assert_allclose(node_importance(trace, graph, command), expected, atol=1e-6)


def test_text_reaches_a_grounded_policy_only_through_the_sub_graphs(inputs, run):
    def moved_by_text(inputs):
        other = inputs.replace(tokens=inputs.tokens[::-1])
        return np.abs(run(inputs)[0].state - run(other)[0].state).max()

    bare = inputs.graph._replace(edges=0 * inputs.graph.edges)
    assert moved_by_text(inputs) > 1e-3
    assert moved_by_text(inputs.replace(graph=bare)) == 0


def test_reasons_name_the_edges_that_were_weighted(turns, turn, inputs):
    encoder, graph = turns[0], inputs.graph
    for edge in np.flatnonzero(graph.edges):
        (reason,) = reasons(encoder, turn.graph, np.eye(len(graph.edges))[edge], 1)
        for name, node in ((0, graph.senders[edge]), (2, graph.receivers[edge])):
            pieces = graph.nodes.pieces[node]
            assert (
                pieces[pieces > 0].tolist()
                == encoder.vocabulary.tokeniser.encode(reason.triple[name])[-4:]
            )
    assert reasons(encoder, KnowledgeGraph(), np.ones(48)) == []


def test_substrings_quote_the_attended_words(turns, turn, inputs):
    weights = np.zeros(96)
    weights[np.flatnonzero(inputs.tokens == turns[0].vocabulary.tokeniser.encode("smells")[0])] = 1
    quotes = attended_substrings(turns[0], turn.observation, weights)
    assert "smells" in quotes[0][0]
    assert quotes[0][0] in turn.observation.look
    assert [weight for _, weight in quotes] == [1, 0, 0]
