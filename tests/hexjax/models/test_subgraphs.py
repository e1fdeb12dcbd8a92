"""The device's sub-graphs, paths and messages, against the graph's own triples and NumPy loops."""

import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hexjax
from hexjax.envs import Vocabulary, WholeWords
from hexjax.envs.observations import Encoder
from hexjax.knowledge import KnowledgeGraph
from hexjax.models import Needs, hex_rl
from hexjax.models.layers import RowDense
from hexjax.models.messages import Round, shortest_paths
from hexjax.models.subgraphs import split

from .by_hand import dense, random_params

SCENE = """you in hall, you have lamp, lamp is lit, box in hall, box is open, coin in hall,
coin in box, door north hall, door is closed, den east hall, hall west den, attic up den,
key in attic, key is rusty, box needs key, pit down cellar"""
TRIPLES = [tuple(each.split()) for each in SCENE.split(",")]
NAMES = sorted({name for triple in TRIPLES for name in triple[::2]})
VOCABULARY = Vocabulary(["look", "take OBJ", "open OBJ with OBJ"], ["", *NAMES], WholeWords(NAMES))
ENCODER = Encoder(VOCABULARY, hexjax.ModelConfig(max_triples=24, max_tokens=8), Needs())
GRAPH = ENCODER.graph(KnowledgeGraph.of(TRIPLES)).arrays


def names(graph):
    return [["", *NAMES][max(word, 0)] for word in graph.nodes.words[:, 0]]


def parts(by):
    graph, found = jax.device_get(jax.jit(split, static_argnums=1)(GRAPH, by)), [[], [], [], []]
    for edge in np.flatnonzero(graph.edges):
        subject, object_ = graph.senders[edge], graph.receivers[edge]
        assert (names(graph)[subject], names(graph)[object_]) == TRIPLES[edge % 24][::2]
        assert graph.nodes.subgraph[subject] == graph.nodes.subgraph[object_]
        found[graph.nodes.subgraph[subject]].append(TRIPLES[edge % 24])
    assert graph.globals == [0]
    return list(map(set, found))


def test_the_papers_sub_graphs_are_those_that_users_are_shown():
    assert parts("relations") == list(map(set, KnowledgeGraph.of(TRIPLES).subgraphs().values()))


def test_sub_graphs_by_place_hold_every_fact_once():
    carried, here, ways, elsewhere = parts("places")
    assert carried == {("you", "have", "lamp"), ("lamp", "is", "lit")}
    assert {("box", "is", "open"), ("coin", "in", "box")} < here
    assert {("you", "in", "hall"), ("den", "east", "hall"), ("hall", "west", "den")} < ways
    assert {("key", "in", "attic"), ("key", "is", "rusty"), ("attic", "up", "den")} < elsewhere
    assert sorted([*carried, *here, *ways, *elsewhere]) == sorted(TRIPLES)


def test_sha_kgs_sub_graphs():
    links, here, inventory, history = parts("history")
    assert {relation for _, relation, _ in links} == {"north", "east", "west", "up", "down"}
    assert here == {(name, "in", "hall") for name in ("you", "box", "coin")}
    assert inventory == {("you", "have", "lamp")}
    assert history == {triple for triple in TRIPLES if "you" not in triple}


def test_a_triple_that_finds_no_room_is_counted():
    things = [f"thing{n}" for n in range(22)]
    triples = [("you", "in", "hall"), *((thing, "in", "hall") for thing in things)]
    triples += [(thing, "is", "hall") for thing in things[:9]]
    encoder = Encoder(VOCABULARY, hexjax.ModelConfig(max_triples=32), Needs())
    subgraphs = split(encoder.graph(KnowledgeGraph.of(triples)).arrays, "relations")
    assert subgraphs.globals[0] == len(triples) - (subgraphs.edges > 0).sum() > 0


def test_shortest_paths():
    moves, firsts = shortest_paths(GRAPH._replace(nodes=GRAPH.nodes.pieces))
    paths = dict(zip(names(GRAPH), zip(moves.tolist(), firsts.tolist(), strict=True), strict=True))
    north, east = (VOCABULARY.relations[name] for name in ("north", "east"))
    wanted = {"hall": (0, 0), "coin": (0, 0), "door": (1, north), "den": (1, east)}
    wanted |= {"attic": (2, east), "key": (2, east), "pit": (9, 0), "lamp": (9, 0)}
    assert {name: paths[name] for name in wanted} == wanted


def test_a_round_of_messages():
    x, layer = np.random.default_rng(0).normal(size=(18, 3)), Round(15, message_size=2)
    graph = GRAPH._replace(nodes=x.astype("f"))
    groups, unit = x[:, :2].T > 0, x / np.sqrt((x**2).mean(axis=1, keepdims=True))
    weights = (params := random_params(layer, graph, groups))["params"]
    said = np.maximum(dense(weights["messages"], unit), 0).reshape(18, 5, 2, 2)
    heard, place = np.zeros_like(said), names(GRAPH).index
    for subject, relation, object_ in TRIPLES:
        kind = {"in": 0, "have": 1, "is": 2, "needs": 4}.get(relation, 3)
        heard[place(subject), kind, 0] += said[place(object_), kind, 0]
        heard[place(object_), kind, 1] += said[place(subject), kind, 1]
    overall = np.maximum(dense(weights["overall"], (groups @ unit).ravel()), 0)
    change = dense(weights["heard"], (heard / np.sqrt(1 + heard)).reshape(18, -1))
    change += dense(weights["own"], unit)
    change += dense(weights["context"], overall)
    expected = x + np.maximum(change, 0.1 * change)
    assert_allclose(jax.jit(layer.apply)(params, graph, groups)[0], expected, atol=1e-4)


def test_the_pointing_network_treats_two_names_that_it_never_met_alike():
    agent = hex_rl(dataclasses.replace(VOCABULARY.spec, node_size=4, hidden_size=4))
    swap = {"coin": "key", "key": "coin"}
    swapped = [tuple(swap.get(name, name) for name in triple) for triple in TRIPLES]
    graphs = [ENCODER.graph(KnowledgeGraph.of(each)).arrays for each in (TRIPLES, swapped)]
    both = [ENCODER.blank().replace(graph=graph) for graph in graphs]
    batch = agent.initial_carry(2), jax.tree.map(lambda *each: np.stack(each)[None], *both)
    params = random_params(agent, *batch)
    params["params"]["subgraph_encoder"]["embedding"][VOCABULARY.tokeniser.encode("coin key")] = 0
    commands = np.array([list(map(VOCABULARY.encode, ("take coin", "take key")))] * 2)

    def scores(params):
        beliefs = jax.tree.map(lambda array: array[0], agent.apply(params, *batch)[1])
        return agent.apply(params, beliefs, commands, method="score")

    one, other = jax.jit(scores)(params)
    assert_allclose(one, other[::-1], atol=1e-3)
    assert abs(one[0] - one[1]) > 0.05


@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
def test_a_row_dense_has_a_linear_layers_derivatives(derivative):
    rows, layer = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("f"), RowDense(2)
    params = random_params(layer, rows[0])

    def of(apply):
        total = lambda p, x: jax.numpy.sin(jax.vmap(apply, (None, 0))(p, x)).sum()  # noqa: E731
        return derivative(jax.grad(total, (0, 1)))(params, rows)

    plain = of(lambda params, x: dense(params["params"], x))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), of(layer.apply), plain)


def test_a_graph_that_overflows_keeps_what_is_at_hand():
    at_hand, newest = [("den", "east", "hall"), ("you", "in", "hall")], [("key", "is", "lit")]
    graph = KnowledgeGraph.of([*at_hand, *TRIPLES[-5:], *newest])
    encoder = Encoder(VOCABULARY, hexjax.ModelConfig(max_triples=8), Needs())
    kept = encoder.graph(graph).edges
    assert set(at_hand) < set(kept) < set(graph.edges)
    assert encoder.ordered(graph).edges[-len(kept) :] == tuple(kept)


def test_relations_of_ones_own_come_after_ours():
    with pytest.raises(hexjax.UserError, match="relations must begin"):
        Vocabulary(["look"], [""], WholeWords([]), ("in", "have", "is", "likes"))
