"""Faithfulness and "why not", on an agent with random weights: the measures need no training."""

import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hexjax
from hexjax.cli.printing import print_evaluation
from hexjax.envs.observations import Encoder
from hexjax.envs.stories import story_vocabulary
from hexjax.explain import ExplainConfig, explain_instead, explain_run
from hexjax.explain.reasoning.policy import Policy
from hexjax.explain.scoring.faithfulness import occlusion, probes, top_triples
from hexjax.games import find_game
from hexjax.games.commands import DIRECTIONS
from hexjax.knowledge import Triple, extract_by_rules
from hexjax.language import Subwords
from hexjax.models import EmbeddingTextEncoder, Needs, hex_rl
from runjax import UserError

pytestmark = pytest.mark.slow

MODEL = hexjax.ModelConfig(
    embedding_size=6, hidden_size=8, node_size=4, graph_size=5, max_tokens=96, max_triples=48
)


@pytest.fixture(scope="module")
def game():
    with hexjax.Game("belfry") as opened:
        yield opened


@pytest.fixture(scope="module")
def trained(game, tmp_path_factory):
    encoder = Encoder(
        story_vocabulary(game, Subwords.train(game.story.prose(), 2000)), MODEL, Needs()
    )
    agent, rng = hex_rl(encoder.spec), np.random.default_rng(0)
    blank = jax.tree.map(lambda array: array[None, None], encoder.blank())
    shapes = jax.eval_shape(agent.init, jax.random.key(0), agent.initial_carry(1), blank)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype("f"), shapes)
    place = tmp_path_factory.mktemp("run"), hexjax.TrainConfig(model=MODEL), find_game("belfry")
    trained = hexjax.TrainedAgent(
        *place, 0, agent, params, encoder, extract_by_rules, game="belfry"
    )
    hexjax.evaluate(trained, hexjax.EvaluateConfig(episodes=2, max_commands=8))
    return trained


@pytest.fixture(scope="module")
def policy(trained):
    return Policy(trained, trained.encoder.spec.slots)


@pytest.fixture(scope="module")
def envs(trained):
    with trained.open() as opened:
        yield opened


@pytest.fixture(scope="module")
def probe(policy, envs, solution):
    """In the nave, about to unlock the door."""
    record = {"emulator_seed": 1, "steps": [{"command": command} for command in solution]}
    ((_, found),) = probes(policy, envs, [record], [[12]])
    return found


def episodes(trained):
    return list(map(json.loads, (trained.path / "trajectories.jsonl").read_text().splitlines()))


class Counting(EmbeddingTextEncoder):
    """Its carry is no array."""

    def initial_carry(self, batch_size):
        return {"steps": np.zeros(batch_size, "f"), "pair": (np.zeros((batch_size, 2), "f"),) * 2}

    def __call__(self, carry, tokens, lengths, is_first):
        carry = carry | {"steps": carry["steps"] + 1}
        return super().__call__(carry, tokens, lengths, is_first)


def test_an_agent_with_any_pytree_as_its_carry_is_explained(trained, tmp_path):
    agent = trained.agent.clone(text_encoder=Counting(trained.encoder.spec.num_pieces, 5))
    mine = dataclasses.replace(trained, path=tmp_path, agent=agent)
    hexjax.evaluate(mine, hexjax.EvaluateConfig(episodes=2, max_commands=3))
    config = hexjax.explain.ExplainConfig(faithfulness_steps=4, repair_budget=0)
    assert hexjax.explain.explain_run(mine, config).sanity["steps"] > 0
    assert hexjax.explain.explain_instead(mine, 0, 1, "wait").instead_probability > 0


def test_a_probe_stands_where_the_evaluation_stood(trained, policy, envs):
    records = episodes(trained)[:1]
    for _, probe in probes(policy, envs, records, [[7]]):
        step = records[0]["steps"][7]
        (chance,) = probe.probability(
            np.ones((1, len(probe.triples)), bool), step["alternatives"][0]["command"]
        )
        assert chance == pytest.approx(step["alternatives"][0]["probability"], rel=1e-4)
        recorded = dict(zip(map(Triple._make, step["triples"]), step["attention"], strict=True))
        assert_allclose(probe.attention(), [recorded[t] for t in probe.triples], atol=1e-4)


def test_deleting_a_triple_is_building_the_graph_without_it(trained, probe):
    """The slow way: encode a smaller graph."""

    @jax.jit
    def chance(inputs):
        batched = jax.tree.map(lambda array: array[None, None], inputs)
        beliefs = trained.agent.apply(trained.params, probe.carry[None], batched)[1]
        beliefs = jax.tree.map(lambda array: array[0], beliefs)
        command = np.array([probe.envs.readings(probe.command)])
        return jax.numpy.exp(trained.agent.apply(trained.params, beliefs, command, method="score"))

    fast, graph, checked = -occlusion(probe), probe.episode.graph, 0
    for triple, got in zip(probe.triples, fast, strict=True):
        edges = tuple(e for e in graph.edges if e != triple or e == ("you", "in", "nave"))
        smaller = dataclasses.replace(graph, edges=edges)
        inputs = trained.encoder.encode(probe.episode.observation, smaller)
        assert got == pytest.approx(chance(inputs).item(), rel=1e-4)
        checked += 1
    assert checked > 16  # more than one call's worth
    assert np.ptp(fast) > 0.05 * fast.max()


def test_the_gradient_sums_to_a_finite_difference(trained, probe):
    def log_chance(scale):
        def scaled(graph):
            scales = np.full(len(graph.nodes.pieces), scale, "f")
            return graph._replace(nodes=graph.nodes.replace(scales=scales))

        inputs = probe.inputs.replace(graph=scaled(probe.inputs.graph))
        moved = dataclasses.replace(probe, inputs=inputs)
        return np.log(moved.probability(np.ones((1, len(probe.triples)), bool))[0])

    slope = (log_chance(1.01) - log_chance(0.99)) / 0.02
    assert abs(slope) > 0.01
    assert probe.gradient().sum() == pytest.approx(slope, rel=0.03)


def test_top_triples():
    assert top_triples(np.array([[1, 5, 3], [0, 0, 0]]), 2).tolist() == [[0, 1, 1], [1, 1, 0]]


def test_the_table_is_the_mean_fall_for_an_explainer_of_ones_own(copied):
    falls, trained = [], copied
    hexjax.evaluate(trained, hexjax.EvaluateConfig(2, max_commands=8, explainer="attention"))

    def oldest(probe):
        is_map = np.array(
            [t[:2] == ("you", "in") or t[1] in DIRECTIONS.values() for t in probe.triples]
        )
        top = ~is_map & (np.cumsum(~is_map) <= 2)
        whole, without, alone = probe.probability(np.array([top | True, ~top, top | is_map]))
        falls.append((whole - without, whole - alone))
        return -np.arange(len(top))

    config = ExplainConfig(top_k=2, faithfulness_steps=6)
    told = explain_run(trained, config, explainers={"oldest": oldest})
    row = told.faithfulness["oldest"]
    assert_allclose([row["comprehensiveness"], row["sufficiency"]], np.mean(falls, 0), atol=1e-9)
    assert {"attention", "occlusion", "gradient", "random"} < set(told.faithfulness)
    assert told.sanity["steps"] == len(falls) == 6
    assert json.loads((trained.path / "explanations.json").read_text()) == vars(told)


@pytest.fixture
def copied(trained, tmp_path):
    return dataclasses.replace(trained, path=shutil.copytree(trained.path, tmp_path / "run"))


BRIEF = hexjax.EvaluateConfig(episodes=3, max_commands=1)


def evaluated(folder):
    names = ("trajectories.jsonl", "explanations.json")
    return {name: (folder / name).read_text() for name in names if (folder / name).exists()}


def test_earlier_evaluations_are_kept_with_their_explanations(copied, monkeypatch):
    (copied.path / "explanations.json").write_text("told")
    first = evaluated(copied.path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("shutil.copyfile", lambda *_: 1 / 0)  # it dies while putting them away
        hexjax.evaluate(copied, BRIEF)
    assert evaluated(copied.path) == first
    assert hexjax.evaluate(copied, BRIEF).earlier == copied.path / "evaluations" / "1"
    second = evaluated(copied.path)
    assert (list(second), len(episodes(copied))) == (["trajectories.jsonl"], 3)
    hexjax.evaluate(copied, BRIEF)
    assert list(map(evaluated, sorted(copied.path.glob("evaluations/*")))) == [first, second]


def test_emulator_seeds_are_fresh_unless_asked_and_are_printed(copied, capsys):
    pinned = dataclasses.replace(copied, config=hexjax.TrainConfig(model=MODEL, emulator_seed=7))
    print_evaluation(hexjax.evaluate(pinned, BRIEF))
    seeds, out = {episode["emulator_seed"] for episode in episodes(copied)}, capsys.readouterr().out
    assert len(seeds - {7}) == 3
    assert all(str(seed) in out for seed in seeds)
    hexjax.evaluate(pinned, dataclasses.replace(BRIEF, emulator_seeds="training"))
    assert [episode["emulator_seed"] for episode in episodes(copied)] == [7] * 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-500], "line 2 of .* is cut off"),
        (lambda text: text.replace('"look"', '"book"'), "line 1 of .*look: Field required"),
        (lambda text: text.replace('"triples":[', '"triples":[7,'), "damaged .steps.0.triples"),
        (lambda text: "[1]\n", "line 1 of .* is damaged"),
        (lambda text: "", "holds no episode"),
        (lambda text: text.replace('"trained_steps":0', '"trained_steps":5'), "after 5 steps"),
    ],
)
def test_spoilt_trajectories_are_refused_and_kept(copied, spoil, cause):
    path = copied.path / "trajectories.jsonl"
    path.write_text(spoilt := spoil(path.read_text()))
    with pytest.raises(UserError, match=cause):
        explain_run(copied)
    assert path.read_text() == spoilt


@pytest.fixture
def why_not(trained, monkeypatch, solution):
    monkeypatch.setattr("hexjax.explain.contrast.HORIZON", 1)

    def ask(step, instead, commands=solution):
        return explain_instead(trained, 0, step, instead, commands=commands)

    return ask


def test_of_two_commands_one_is_outranked_and_the_other_not_drawn(why_not, solution, probe):
    one = why_not(12, "Drop the iron key")
    other = why_not(12, solution[12], [*solution[:12], "drop key"])
    assert {one.verdict, other.verdict} == {"outranked", "not drawn"}
    assert (one.verdict == "outranked") == (one.instead_probability < one.probability)
    assert one.probability == pytest.approx(other.instead_probability)
    assert (one.said_as, "may yet need" in one.reply) == ("drop key", True)

    kept = np.array(
        [[True] * len(probe.triples), [t != one.triples[0]["triple"] for t in probe.triples]]
    )
    odds = np.log(probe.probability(kept, "drop key") / probe.probability(kept))
    assert one.triples[0]["shift"] == pytest.approx(odds[1] - odds[0], abs=1e-4)


@pytest.mark.parametrize(
    ("instead", "verdict", "said_as"),
    [
        ("ring bell", "masked", "ring bell"),
        ("xyzzy", "inexpressible", None),
        ("get lamp", "played", "take lamp"),
        ("take storm", "played", "take lamp"),
    ],
)
def test_verdicts(why_not, instead, verdict, said_as):
    contrast = why_not(2, instead)
    assert (contrast.verdict, contrast.said_as) == (verdict, said_as)


@pytest.mark.parametrize("mask_dropout", [True, False])
def test_the_policy_that_played_is_the_one_explained(copied, monkeypatch, mask_dropout):
    monkeypatch.setattr("hexjax.explain.contrast.HORIZON", 1)
    config = hexjax.EvaluateConfig(
        1, max_commands=1, explainer="attention", mask_dropout=mask_dropout
    )
    hexjax.evaluate(copied, config)
    contrast = explain_instead(copied, 0, 0, "ring bell")
    assert (contrast.instead_probability > 0) == mask_dropout
    assert ("seldom let in" in contrast.text) == mask_dropout


def test_what_would_have_happened(why_not):
    contrast = why_not(1, "west", ["west", "east"])
    assert (contrast.ending, contrast.instead_mean_score) == ("death", 0)
    assert "ending in death" in contrast.text
    with pytest.raises(UserError, match="cannot be played"):
        why_not(0, "save")
