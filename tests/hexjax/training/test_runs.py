"""Training, resuming and evaluating, all on one small shape so that it compiles once."""

import contextlib
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import jax
import numpy as np
import optax
import psutil
import pytest

import hexjax
from hexjax.cli import main
from hexjax.config.training import DEMO
from hexjax.knowledge import Facts
from hexjax.models import hex_rl
from hexjax.runs import method_for
from hexjax.training.parts import Parts, algorithm_for
from hexjax.training.running import new_trainer
from hexjax.training.sources import set_up
from runjax import DivergedError, UserError
from runjax.precision import at_precision

from ...untimed import untimed

pytestmark = pytest.mark.slow

SIZES = {"hidden_size": 32, "node_size": 16, "graph_size": 16}
SIZES |= {"max_tokens": 96, "max_triples": 48}
CONFIG = hexjax.TrainConfig(
    steps=1600, environments=4, window=4, max_changes=12, max_idle=20, workers=1
)
CONFIG = dataclasses.replace(CONFIG, model=hexjax.ModelConfig(**SIZES))
FLAGS = [
    *(f"--{name}={getattr(CONFIG, name)}" for name in ("environments", "window")),
    *(f"--{name}={getattr(CONFIG, name)}" for name in ("max_changes", "max_idle")),
    *(f"--model.{name}={size}" for name, size in SIZES.items()),
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    hexjax.train("belfry", out, CONFIG, progress=False)
    return out


@pytest.fixture
def run(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def trainer_for():
    with contextlib.ExitStack() as held:

        def make(parts=None, **changes):
            config = dataclasses.replace(CONFIG, **changes)
            return new_trainer(
                held.enter_context(set_up("belfry", config, parts or Parts(), method_for))
            )

        yield make


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_run_folder(unbroken):
    config = json.loads((unbroken / "config.json").read_text())
    assert (config["format_version"], config["versions"]["jax"]) == (3, jax.__version__)
    summary = json.loads((unbroken / "summary.json").read_text())
    assert summary["env_steps"] == 1600
    assert 0 <= summary["mean_score"] <= summary["max_score"] <= 50
    assert [line["env_steps"] for line in lines(unbroken / "metrics.jsonl")] == [
        *range(16, 1601, 16)
    ]
    assert "<svg" in (unbroken / "report.html").read_text()


def test_it_learns_which_commands_change_the_world(unbroken):
    shares = [line["valid_share"] for line in lines(unbroken / "metrics.jsonl")]
    assert np.mean(shares[-30:]) > 2 * np.mean(shares[:10])


def test_the_demo_trains_on_until_it_reaches_its_goal(tmp_path, monkeypatch):
    budgets = []

    def train(game, out, config, progress):
        budgets.append(config.steps)
        return SimpleNamespace(env_steps=config.steps, mean_score=2.0 * len(budgets))

    monkeypatch.setattr("hexjax.experiment.train", train)
    with pytest.raises(UserError):  # nothing was trained, so there is no run to play
        hexjax.demo(tmp_path)
    assert budgets == [DEMO.steps, 1.5 * DEMO.steps]


def test_the_demo_wins_unseen_games_with_the_settings_that_users_get(tmp_path):
    plain = {name: v for name, v in os.environ.items() if not name.startswith(("XLA_", "JAX_"))}
    command = [sys.executable, "-m", "hexjax", "demo", f"--out={tmp_path}"]
    out = subprocess.run(command, env=plain, check=True, capture_output=True, text=True).stdout
    assert all(part in out for part in ("> eat meal", "Because: ", "For: ", "of 10 episodes"))
    episodes = lines(tmp_path / "trajectories.jsonl")
    assert {episode["game"] for episode in episodes} == {"cooking-1-test"}
    assert np.mean([episode["score"] for episode in episodes]) >= 3.6
    deciding = {"slice": "sliced", "dice": "diced", "chop": "chopped"}
    told = [
        [why["triple"][1:] for why in step["explanation"][:1]] == [["needs", deciding[verb]]]
        for episode in episodes
        for step in episode["steps"]
        if (verb := step["command"].split()[0]) in deciding and "point" in step["text"]
    ]
    assert np.mean(told) >= 0.9


def test_ppo_takes_the_shared_settings_and_a_subclass_gets_the_optimiser():
    config = hexjax.TrainConfig(algorithm="ppo", a2c=hexjax.A2CConfig(discount=0.5))
    agent, sgd = hexjax.models.hex_rl(hexjax.models.AgentSpec((0,), 2, 2, 2)), optax.sgd(1.0)
    ppo = algorithm_for(agent, config, Parts())
    assert (ppo.discount, ppo.learning_rate) == (0.5, pytest.approx(0.001))
    parts = Parts(optimiser=sgd, algorithm=lambda ours: hexjax.algorithms.A2C(ours.agent))
    assert algorithm_for(agent, config, parts).optimiser is sgd
    with pytest.raises(hexjax.UserError, match="minibatches must divide"):
        hexjax.TrainConfig(algorithm="ppo", ppo=hexjax.PPOConfig(minibatches=3))


@pytest.mark.parametrize(
    ("precision", "of_jax", "wanted"),
    [
        (None, None, "HIGHEST"),
        (None, "high", "HIGH,"),
        ("float32", "high", "HIGHEST"),
        ("bfloat16", None, "HIGHEST"),
    ],
)
def test_the_precision_reaches_the_matrix_products(trainer_for, precision, of_jax, wanted):
    """A CPU ignores it, so this looks at it while the agent is traced, to act and to learn."""
    seen = []

    class Watched(hexjax.models.DotProductAttention):
        def __call__(self, *given):
            seen.append(jax.jit(jax.numpy.dot).lower(*[np.ones((2, 2), "f")] * 2).as_text())
            return super().__call__(*given)

    agent = Parts.given(agent=lambda spec: hex_rl(spec).clone(text_attention=Watched()))
    trainer = trainer_for(agent, precision=precision)
    seen.clear()
    with jax.default_matmul_precision(of_jax):
        trainer.step()
    assert [wanted in program for program in seen] == [True] * 2


def test_bfloat16_is_for_accelerators(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    product = jax.jit(at_precision(jax.numpy.dot, "bfloat16"))
    assert "bf16" in product.lower(*[np.ones((2, 2), "f")] * 2).as_text()


def test_given_parts_are_used_recorded_and_asked_for_again(tmp_path):
    def my_loss(a2c, params, batch):
        loss, output = hexjax.algorithms.a2c_loss(a2c, params, batch)
        return loss, output.replace(metrics={"mine": output.trace.node_attention.max()})

    def my_a2c(ours):
        return ours.replace(loss=my_loss, reward_scale=2.0)

    def my_reward(before, after):
        return 7 * (len(before.valid_actions) > 0 and after.observation.command is not None)

    config, told = dataclasses.replace(CONFIG, steps=32), []
    parts = {"algorithm": my_a2c, "optimiser": optax.adamw(0.0), "reward": my_reward}
    hexjax.train("belfry", tmp_path, config, **parts, callback=told.append, progress=False)
    assert told == lines(tmp_path / "metrics.jsonl")
    assert [(line["reward"], line["mine"] > 0) for line in told] == [(7, True)] * 2
    assert 0 < told[0]["seconds"] < told[1]["seconds"] and told[1]["steps_per_second"] > 0
    recorded = json.loads((tmp_path / "config.json").read_text())
    assert "my_a2c" in recorded["algorithm_variant"] and "my_reward" in recorded["reward"]
    assert recorded["optimiser"].startswith("unnamed:")

    first, longer = hexjax.load(tmp_path), dataclasses.replace(CONFIG, steps=48)
    with pytest.raises(UserError, match="no importable name"):
        hexjax.train("belfry", tmp_path, longer, **parts)
    parts = {key: hexjax.Named(key, part) for key, part in parts.items()}
    for missing in parts:
        with pytest.raises(UserError, match="give it again"):
            hexjax.train("belfry", tmp_path, longer, **parts | {missing: None})
    hexjax.train("belfry", tmp_path, longer, **parts, progress=False)
    other = hexjax.Named("faster", optax.adamw(0.1))
    with pytest.raises(UserError, match="optimiser is"):
        hexjax.train("belfry", tmp_path, longer, **parts | {"optimiser": other})
    assert (hexjax.load(tmp_path).env_steps, first.reward_scale) == (48, 2)
    jax.tree.map(np.testing.assert_array_equal, hexjax.load(tmp_path).params, first.params)


@pytest.mark.parametrize(
    ("settings", "parts", "cause"),
    [
        ({"agent": "drrn", "algorithm": "ppo"}, {}, "cannot train it"),
        ({}, {"optimiser": optax.adam}, "optax's kind"),
        ({}, {"algorithm": "ppo"}, "must be a function"),
        ({}, {"algorithm": hexjax.algorithms.PPO}, "into yours"),
    ],
)
def test_a_part_of_the_wrong_kind_claims_no_folder(tmp_path, settings, parts, cause):
    with pytest.raises(UserError, match=cause):
        hexjax.train("belfry", tmp_path / "run", dataclasses.replace(CONFIG, **settings), **parts)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("pinned", "varies"), [(None, True), (1, False)])
def test_each_episode_draws_its_emulator_seed(trainer_for, monkeypatch, pinned, varies):
    seeds, start = [], hexjax.Game.start
    monkeypatch.setattr(
        hexjax.Game, "start", lambda game, seed: seeds.append(seed) or start(game, seed)
    )
    (line,) = trainer_for(max_idle=1, emulator_seed=pinned).step()
    assert len(set(seeds) - {None}) == (4 + line["episodes"] if varies else 1)
    assert line["episodes"] > 4


def test_an_export_plays_as_its_run_and_holds_no_game(run, tmp_path, capsys):
    out = tmp_path / "shared"
    assert main(["export", str(run), f"--out={out}"]) == 0
    (saved,) = (out / "checkpoints").iterdir()
    assert (json.loads((saved / "host.json").read_text()), [*np.load(saved / "host.npz")]) == (
        {"reward_scale": pytest.approx(0.1), "shared": [{"agent": None}]},
        [],
    )
    jax.tree.map(np.testing.assert_array_equal, hexjax.load(out).params, hexjax.load(run).params)
    assert main(["evaluate", str(out), "--episodes=1", "--max-commands=2"]) == 0
    for command, cause in (
        (["train", "belfry"], "exported weights"),
        (["export", str(run)], "other files"),
    ):
        assert main([*command, f"--out={out}"]) == 2
        assert cause in capsys.readouterr().err


def test_tensorboard(run):
    assert main(["train", "belfry", f"--out={run}", "--steps=1616", "--tensorboard"]) == 0
    (events,) = (run / "tensorboard").iterdir()
    assert b"valid_share" in events.read_bytes()


def test_ppo_resumes_exactly(tmp_path):
    for name, steps in (("whole", 64), ("broken", 32), ("broken", 64)):
        config = dataclasses.replace(CONFIG, algorithm="ppo", steps=steps)
        hexjax.train("belfry", tmp_path / name, config, progress=False)
    assert untimed(tmp_path / "whole/metrics.jsonl") == untimed(tmp_path / "broken/metrics.jsonl")
    assert "clipped_share" in lines(tmp_path / "whole/metrics.jsonl")[-1]


def test_a_custom_extractor_is_recorded_and_asked_for_again(tmp_path):
    def blind(observations):
        return [Facts(room="fog") for _ in observations]

    config = dataclasses.replace(CONFIG, steps=np.int64(16))
    hexjax.train("belfry", tmp_path, config, extractor=blind, progress=False)
    with pytest.raises(UserError, match="blind; give it again"):
        hexjax.load(tmp_path)
    briefly = hexjax.EvaluateConfig(episodes=1, max_commands=1)
    (episode,) = hexjax.evaluate(hexjax.load(tmp_path, extractor=blind), briefly).trajectories()
    assert episode["steps"][0]["triples"] == [["you", "in", "fog"]]


def test_a_fault_in_a_description_does_not_claim_the_folder(own_story, tmp_path):
    path = own_story.with_suffix(".toml")
    path.write_text(path.read_text().replace("Score:", "Points:"))
    with pytest.raises(UserError, match="finds no number"):
        hexjax.train(own_story, tmp_path / "run", CONFIG)
    assert not (tmp_path / "run").exists()


def interrupt(out, number, lines_wanted):
    """Starts the command, and kills a worker and signals it once it has logged so many lines."""
    command = [sys.executable, "-m", "hexjax", "train", "belfry", f"--out={out}", *FLAGS]
    command += ["--steps=1000000", "--workers=2", "--checkpoint-seconds=0.5"]
    process, metrics = subprocess.Popen(command, stderr=subprocess.PIPE), out / "metrics.jsonl"
    try:
        while not metrics.exists() or metrics.read_text().count("\n") < lines_wanted:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        psutil.Process(process.pid).children()[0].kill()
        while metrics.read_text().count("\n") < lines_wanted + 3:  # it is replaced
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.send_signal(number)
        _, complaint = process.communicate(timeout=120)
    finally:
        process.kill()
    assert len(workers) == 2
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    return process.returncode, complaint


def test_a_stopped_killed_and_extended_run_equals_an_unbroken_one(unbroken, tmp_path):
    status, complaint = interrupt(tmp_path, signal.SIGINT, 15)
    assert status == 130
    assert b"Traceback" not in complaint
    assert (tmp_path / f"checkpoints/{lines(tmp_path / 'metrics.jsonl')[-1]['env_steps']}").exists()
    interrupt(tmp_path, signal.SIGKILL, 50)
    assert main(["train", "belfry", f"--out={tmp_path}", *FLAGS, "--steps=1600"]) == 0

    assert untimed(tmp_path / "metrics.jsonl") == untimed(unbroken / "metrics.jsonl")
    assert (tmp_path / "summary.json").read_text() == (unbroken / "summary.json").read_text()
    params = [hexjax.load(folder).params for folder in (tmp_path, unbroken)]
    jax.tree.map(np.testing.assert_array_equal, *params)


def test_other_settings_or_another_game_are_refused(run, own_story, capsys):
    before = contents(run)
    own_story.write_bytes(own_story.read_bytes() + b"\0")
    for game, flag, cause in (("belfry", "--seed=1", "seed"), (own_story, "--seed=0", "checksum")):
        assert main(["train", str(game), f"--out={run}", *FLAGS, flag]) == 2
        (complaint,) = capsys.readouterr().err.splitlines()
        assert cause in complaint
    with pytest.raises(UserError, match="not what"):
        hexjax.load(run, game=own_story)
    assert contents(run) == before


def test_divergence_writes_no_checkpoint(tmp_path, capsys):
    wild = dataclasses.replace(CONFIG, a2c=hexjax.A2CConfig(reward_scale=1e30))
    with pytest.raises(DivergedError, match="finite"):
        hexjax.train("belfry", tmp_path, wild, progress=False)
    assert main(["explain", str(tmp_path)]) == 2
    assert "no checkpoint" in capsys.readouterr().err


def test_a_run_folder_causes_no_import(run):
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(config | {"agent": "this:factory"}))
    with pytest.raises(UserError, match="--agent"):
        hexjax.load(run)
    assert "this" not in sys.modules
    for resume in (
        lambda: hexjax.train("belfry", run),
        lambda: hexjax.train("belfry", run, CONFIG),
    ):
        with pytest.raises(UserError, match="give it again"):
            resume()
    assert main(["train", "belfry", f"--out={run}"]) == 2
    assert "this" not in sys.modules
    assert hexjax.load(run, agent=hex_rl).env_steps == 1600


def test_the_loop_compiles_once(trainer_for, caplog):
    trainer = trainer_for(max_idle=3)
    trainer.step()
    with jax.log_compiles():
        episodes = [trainer.step()[0]["episodes"] for _ in range(6)]
    assert episodes[-1] > 5
    assert not [each.message for each in caplog.records if "Compiling" in each.message]


def test_the_supervision_fades_to_its_floor_and_resumes_there(tmp_path):
    a2c = hexjax.A2CConfig(
        template_weight=15,
        object_weight=7,
        validity_weight=0.5,
        coverage_weight=0.5,
        supervised_steps=32,
        least_supervision=0.1,
        fade_power=3,
    )
    for steps in (64, 112):
        config = dataclasses.replace(CONFIG, steps=steps, a2c=a2c)
        hexjax.train("belfry", tmp_path, config, progress=False)
    shares = []
    for line in lines(tmp_path / "metrics.jsonl"):
        rest = line["policy_loss"] + 0.5 * line["value_loss"] - 0.03 * line["entropy"]
        rest += a2c.validity_weight * line["validity_loss"]
        whole = 15 * line["template_loss"] + 7 * line["object_loss"]
        whole += a2c.coverage_weight * line["coverage_loss"]
        shares.append((line["loss"] - rest) / whole)
    assert shares == pytest.approx([1, 1, 1, 8 / 27, 1 / 8, 0.1, 0.1], abs=1e-3)


def test_bench_takes_a_variant():
    specs = []
    config = dataclasses.replace(CONFIG, steps=64)
    figures = hexjax.bench("belfry", config, agent=lambda spec: specs.append(spec) or hex_rl(spec))
    assert (figures.env_steps, specs[-1].hidden_size) == (64, 32)
    assert set(figures.split) == {"emulator", "valid_actions", "encoding", "acting", "learning"}
    assert sum(figures.split.values()) == pytest.approx(1)


def test_evaluate(run, belfry, capsys):
    assert main(["evaluate", str(run), "--episodes=11", "--max-commands=12"]) == 0
    out, episodes = capsys.readouterr().out, lines(run / "trajectories.jsonl")
    assert out.count("Because: ") == len(episodes[0]["steps"])
    assert len(episodes) == 11
    assert len({str(episode["steps"]) for episode in episodes}) > 5

    for episode in episodes:
        commands = [step["command"] for step in episode["steps"]]
        turns = list(hexjax.play(belfry, commands, seed=episode["emulator_seed"]))
        last = turns[-1].observation
        assert (episode["end"], episode["score"]) == (last.ending or "limit", last.score)
        assert last.done or len(commands) == 12
        for step, before, after in zip(episode["steps"], turns, turns[1:], strict=False):
            seen, triples = before.observation, list(map(tuple, step["triples"]))
            assert (step["look"], step["inventory"]) == (seen.look, seen.inventory)
            assert (step["text"], step["score"]) == (
                after.observation.text,
                after.observation.score,
            )
            assert triples == before.graph.triples()
            assert len(step["explanation"]) <= 3
            for reason in step["explanation"]:
                assert tuple(reason["triple"]) in triples
                assert reason["sentence"][1:-1] in step["because"]
            chances = [other["probability"] for other in step["alternatives"]]
            assert len(chances) == 5
            assert chances == sorted(chances, reverse=True)
            assert sum(chances) < 1.001
            texts = (seen.look, seen.inventory, seen.text, seen.command or "")
            assert all(any(q["text"] in text for text in texts) for q in step["substrings"])

    assert main(["explain", str(run), "--episode=0", "--step=2", "--json"]) == 0
    reasons = json.loads(capsys.readouterr().out)["reasons"]
    assert reasons == [reason["sentence"] for reason in episodes[0]["steps"][2]["explanation"]]
    for flags, cause in (("--episode=11", "no episode 11"), ("--step=12", "no step 12")):
        assert main(["explain", str(run), flags]) == 2
        assert cause in capsys.readouterr().err


def test_a_run_with_questions_knows_its_model_again(tiny_models, tmp_path, capsys):
    model, run = shutil.copytree(tiny_models / "reader", tmp_path / "reader"), tmp_path / "run"
    command = ["train", "belfry", "--graph=qa", "--steps=16", *FLAGS]
    assert main([*command, f"--out={run}", f"--qa-model={model}"]) == 0
    moved = model.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="no model folder"):
        hexjax.load(run)
    reader = hexjax.load(run, qa_model=moved).extractor.reader

    params = jax.tree.map(lambda array: array + 1, reader.model.params)
    dataclasses.replace(reader.model, params=params).save(other := tmp_path / "other")
    assert main(["evaluate", str(run), f"--qa-model={other}"]) == 2
    assert "is not the model" in capsys.readouterr().err
    assert main([*command, f"--out={run}", f"--qa-model={other}"]) == 2
    assert "qa_checksum" in capsys.readouterr().err

    config = reader.model.config | {"hexmem": {"games": ["belfry"]}}
    dataclasses.replace(reader.model, config=config).save(tmp_path / "told")
    assert main([*command, f"--out={tmp_path / 'new'}", f"--qa-model={tmp_path / 'told'}"]) == 2
    assert "was tuned on belfry" in capsys.readouterr().err


def test_equal_settings_resume_alike(tmp_path):
    """Only the command line, which knows what was typed, takes the rest from the run."""
    config = dataclasses.replace(CONFIG, steps=16, a2c=hexjax.A2CConfig(fade_power=2))
    hexjax.train("belfry", tmp_path, config, progress=False)
    for a2c in (hexjax.A2CConfig(), hexjax.A2CConfig(fade_power=6)):
        with pytest.raises(UserError, match=r"fade_power is 2.0 there, not 6"):
            hexjax.train("belfry", tmp_path, dataclasses.replace(config, a2c=a2c))
    assert main(["train", "belfry", f"--out={tmp_path}", "--a2c.fade-power=6"]) == 2
    assert main(["train", "belfry", f"--out={tmp_path}", "--steps=32"]) == 0
    assert hexjax.load(tmp_path).config.a2c.fade_power == 2
