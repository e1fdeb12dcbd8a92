"""Playing, reasons and replays for a user's own `Env`, and for a world."""

import dataclasses
import json
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hexjax
from hexjax.cli import main
from hexjax.envs import Env, Timestep, Vocabulary, WholeWords, graph_of
from hexjax.explain import ExplainConfig, explain_instead, explain_run, purposes
from hexjax.explain.records import held
from hexjax.explain.sources import play_commands
from hexjax.games import Action
from hexjax.knowledge import Turn, extract_by_rules
from hexjax.models import Agent, Belief, Inputs, Needs, Trace
from hexjax.opening import open_game
from hexjax.training.sources import sizes_of
from runjax import UserError

COMMANDS, NAMES = ["slice pear", "dice pear"], ["you", "hall", "pear", "cat", "sliced", "diced"]
WORDS = Vocabulary(COMMANDS, [""], WholeWords(NAMES))
NEEDS = WORDS.relations["needs"]


class Pear(Env):
    """The pear needs one of two cuts, and the other loses. It has only the members of `Env`."""

    spec = WORDS.spec

    def reset(self, key):
        state = {"cut": jax.random.randint(key, (), 0, 2), "result": jnp.int32(0), "key": key}
        return state, self._timestep(state)

    def step(self, state, action):
        result = jnp.where(action[0] == state["cut"], 1, -1) * (action[0] >= 0)
        state = state | {"result": jnp.where(state["result"] == 0, result, state["result"])}
        return state, self._timestep(state)

    def encode(self, command):
        return WORDS.encode(command)

    def decode(self, action):
        return WORDS.decode(action)

    def turn(self, state):
        placed = [(name, "in", "hall") for name in ("pear", "cat", "you")]
        result = int(state["result"])
        return Turn.of(
            [*placed, ("pear", "needs", NAMES[4 + state["cut"]])],
            ["A pear.", "Well cut.", "Spoilt."][result],
            score=max(result, 0),
            ending=[None, "victory", "defeat"][result],
            valid_actions=[Action(command, at, ()) for at, command in enumerate(COMMANDS)],
        )

    def max_score(self, state):
        return 1

    def _timestep(self, state):
        triples = jnp.array([[0, 0, 0], [2, 1, 1], [3, 1, 1], [0, 1, 1], [2, NEEDS, 4]])
        graph = graph_of(WORDS.nodes(NAMES), triples.at[-1, -1].add(state["cut"]))
        is_over, zeros = state["result"] != 0, jnp.zeros(4, int)
        inputs = Inputs(zeros, zeros, jnp.int32(0), graph, ~is_over)
        valid = jnp.array([[0, 0, 0], [1, 0, 0]])
        return Timestep(inputs, (state["result"] > 0) * 1.0, is_over, jnp.array(False), valid)


class Cook(Agent):
    """It slices unless the pear needs dicing, so deleting "needs sliced" would change nothing."""

    needs = Needs(subgraphs=None)
    skill: float = 4.0

    @nn.nowrap
    def initial_carry(self, batch_size):
        return ()

    def __call__(self, carry, inputs, keys=None):
        graph, (diced,) = inputs.graph, WORDS.tokeniser.encode("diced")
        objects = jnp.take_along_axis(graph.nodes.pieces[..., 0], graph.receivers, axis=-1)
        dices = ((graph.edges == NEEDS) & (objects == diced)).any(axis=-1)
        logits = self.skill * jnp.stack([~dices, dices], axis=-1)
        return carry, Belief(nn.log_softmax(logits), logits > 0, 0.0 * dices), Trace()

    def sample(self, beliefs, keys):
        return self.likeliest(beliefs, 1)[0][:, 0]

    def score(self, beliefs, commands):
        scores = jnp.take_along_axis(beliefs.state, commands[..., 0], axis=-1)
        return jnp.where(commands[..., 0] >= 0, scores, -1e9)

    def likeliest(self, beliefs, count):
        scores, templates = jax.lax.top_k(beliefs.state, min(count, 2))
        return templates[..., None] * jnp.array([1, 0, 0]), jnp.exp(scores)


@pytest.fixture
def cook(tmp_path):
    (folder := tmp_path / "run").mkdir()
    parts = folder, hexjax.TrainConfig(), None, 0, Cook(None), {}, None, None
    return hexjax.TrainedAgent(*parts, game=Pear(), sizes=sizes_of(Pear.spec, None))


def cut_of(seed):
    return int(jax.random.randint(jax.random.key(seed), (), 0, 2))


def test_an_env_is_played_by_text():
    with open_game(Pear()) as game:
        seen = game.start(5)
        right, wrong = COMMANDS[cut_of(5)], COMMANDS[1 - cut_of(5)]
        won, lost, refused = game.step_all([seen] * 3, [right, wrong, "sing"])
        (late,) = game.step_all([lost], [right])
        many = game.try_all([seen] * 20, [right, wrong] * 10)
    assert ("pear", "needs", NAMES[4 + cut_of(5)]) in seen.triples
    assert (won.ending, won.command, lost.ending, seen.max_score) == ("victory", right, "defeat", 1)
    assert (refused.world, "sing" in refused.error) == (seen.world, True)
    assert (late.score, late.error) == (0, "the game is over")
    assert [outcome.score for outcome in many] == [1, 0] * 10


def test_a_story_loads_no_jax():
    code = "with open_game('belfry') as game: game.start()\nassert 'jax' not in sys.modules"
    imports = "import sys\nfrom hexjax.opening import open_game\n"
    subprocess.run([sys.executable, "-c", imports + code], check=True)


def test_an_env_of_ones_own_gets_reasons_and_their_tests(cook):
    evaluation = hexjax.evaluate(cook, hexjax.EvaluateConfig(episodes=12))
    assert (evaluation.ends, evaluation.share) == (["victory"] * 12, 1)
    for episode in evaluation.trajectories():
        ((reason,),) = (step["explanation"] for step in episode["steps"])
        cut = NAMES[4 + cut_of(episode["emulator_seed"])]
        assert (episode["game"], reason["triple"]) == ("Pear", ["pear", "needs", cut])
        assert reason["probability_without"] == pytest.approx(1 / (1 + np.exp(4)), abs=1e-4)
    assert {cut_of(seed) for seed in evaluation.emulator_seeds} == {0, 1}
    assert "the pear needs to be diced" in (cook.path / "report.html").read_text()

    dices = [cut_of(seed) for seed in evaluation.emulator_seeds]
    fall = np.mean(dices) * np.tanh(2)  # from sigmoid(4) to sigmoid(-4), where it dices
    table = explain_run(cook).faithfulness
    assert table["because"]["comprehensiveness"] == pytest.approx(fall, abs=1e-4)
    contrast = explain_instead(cook, dices.index(1), 0, "slice pear")
    assert (contrast.verdict, contrast.ending) == ("outranked", "defeat")
    assert contrast.triples == [{"triple": ("pear", "needs", "diced"), "shift": pytest.approx(8)}]


def test_another_folder_gets_the_episodes_and_a_defeat_is_no_death(cook, tmp_path):
    clumsy, out = dataclasses.replace(cook, agent=Cook(None, -4.0), game=None), tmp_path / "out"
    config = hexjax.EvaluateConfig(episodes=2, explainer="none")
    evaluation = hexjax.evaluate(clumsy, config, game=Pear(), out=out)
    assert (evaluation.share, [*cook.path.iterdir()]) == (0, [])
    assert "explanation" not in next(evaluation.trajectories())["steps"][0]
    with pytest.raises(UserError, match="Pear"):
        explain_run(out)
    told = explain_run(out, game=Pear())
    assert told.repairs[0]["command"] == COMMANDS[cut_of(evaluation.emulator_seeds[0])]
    assert "I lost the game" in told.temporal[0]["text"]
    assert not any(word in json.dumps(vars(told)) for word in ("died", "dead", "death", "fatal"))
    with pytest.raises(UserError, match="holds other files"):
        hexjax.evaluate(cook, config, out=tmp_path)


def test_episodes_cannot_be_replaced_while_they_are_explained(cook):
    config, refusals = hexjax.EvaluateConfig(episodes=1, explainer="none"), []
    before = hexjax.evaluate(cook, config).path.read_bytes()

    def meanwhile(probe):
        with pytest.raises(UserError, match="being evaluated or explained") as refusal:
            hexjax.evaluate(cook, dataclasses.replace(config, seed=1))
        refusals.append(refusal)
        return np.zeros(len(probe.triples))

    explain_run(cook, explainers={"meanwhile": meanwhile})
    assert refusals and (cook.path / "trajectories.jsonl").read_bytes() == before
    with held(cook.path), pytest.raises(UserError, match="being evaluated or explained"):
        explain_run(cook, ExplainConfig(faithfulness_steps=0))


@pytest.mark.slow
def test_a_step_that_a_replay_can_cut_is_for_the_fact_that_it_showed():
    with open_game("cooking-2") as game:
        commands = ["examine cookbook", "look", "open fridge"]
        *_, turn = hexjax.play(game, commands)
        need = next(t for t in turn.graph.triples() if t[:2] == ("meal", "needs"))
        commands += [a.command for a in turn.valid_actions if f"take {need[2]}" in a.command]
        record = play_commands(game, extract_by_rules, commands, None)
        assert purposes(game, record)[0] == "learning the recipe."
        for step in (steps := record["steps"]):
            step["because"] = "no one fact decided it."
        assert purposes(game, record)[0].startswith("nothing")
        steps[3]["explanation"] = [{"triple": need, "sentence": "The meal needs it.", "weight": 1}]
        learnt, idle, *_ = purposes(game, record)
    assert learnt == "learning that the meal needs it, which decided step 3."
    assert idle.startswith("nothing")


@pytest.mark.slow
def test_commands_in_a_world_are_explained_and_its_folder_again(tmp_path, capsys):
    with open_game("cooking-2") as game:
        (seen,) = game.step_all([game.start()], ["examine cookbook"])
        food = next(o for s, r, o in seen.triples if (s, r) == ("meal", "needs"))
        commands = ["examine cookbook", "xyzzy", "open fridge"]
        (seen,) = game.step_all([seen], commands[-1:])
        (valid,) = game.valid_actions_all([seen])
        commands += [next(a.command for a in valid if a.command.startswith(f"take {food}"))]
    (path := tmp_path / "mine.txt").write_text(
        "\n".join([*commands, *[f"cook {food} with oven"] * 2])
    )
    out = tmp_path / "told"
    assert (
        main(["explain", "cooking-2", f"--commands={path}", f"--out={out}", "--repair-budget=2000"])
        == 0
    )
    first = json.loads((out / "explanations.json").read_text())
    assert first["temporal"][-1]["kind"] == "defeat"
    assert first["repairs"][0]["step"] >= 4 and first["repairs"][0]["ending"] != "defeat"
    assert main(["explain", str(out), "--repair-budget=0"]) == 0
    assert json.loads((out / "explanations.json").read_text())["temporal"] == first["temporal"]
    assert "died" not in capsys.readouterr().out


@pytest.mark.slow
def test_a_walk_is_not_for_a_goal_that_needs_no_room():
    with open_game("cooking-recipe1-take0-go6") as game:
        seed = next(s for s in range(99) if "in the kitchen" in game.start(s).look)
        ways = [a.command for a in game.valid_actions_all([game.start(seed)])[0]]
        commands = ["prepare meal", next(way for way in ways if way.startswith("go ")), "eat meal"]
        lines = purposes(game, play_commands(game, extract_by_rules, commands, seed))
    assert lines[1:] == ["nothing; no later points needed this detour.", "winning the game (+1)."]
