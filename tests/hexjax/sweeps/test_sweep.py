import csv
import dataclasses
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import hexjax
from hexjax import Cluster, Results, SweepConfig, UserError
from hexjax.cli import main
from hexjax.config.training import completed
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.sweeps.plan import departures, plan, under_protocol
from hexjax.sweeps.published import published
from hexjax.sweeps.results import RunResult
from runjax import Named, runs
from runjax.names import name_of
from runjax.tables import to_csv

ROOT = Path(__file__).parents[3]
HEX = ("hex-rl", "game+im")
MAXIMA = dict(zip(PAPER_GAMES, (350, 30, 360, 51, 70, 100, 150, 300, 35), strict=True))
TINY = "environments=2 window=4 model.max-tokens=32 model.embedding-size=4 model.hidden-size=4"


def run(game, score, seed=0, state="done", **more):
    config = dataclasses.replace(under_protocol("hex-rl", "small"), seed=seed, reward="game+im")
    return RunResult(
        game, config, state, MAXIMA.get(game, 50), 9, score, score and score + 1, **more
    )


def test_the_papers_protocol():
    config = SweepConfig(("zork1",), ("hex-rl", "kg-a2c", "qbert", "sha-kg"), protocol="paper")
    configs = [each.config for each in plan(config)]
    assert [each.seed for each in configs] == sorted([0, 1, 2, 3, 4] * 4)
    assert [each.graph for each in configs[:4]] == ["qa", "rules", "qa", "rules"]
    assert [each.steps for each in configs[:4]] == [1_600_000] * 3 + [3_200_000]
    assert {(c.valid_actions, c.model.text_encoder) for c in configs} == {("exact", "carried")}
    assert not any(map(departures, configs))


@pytest.mark.parametrize("protocol", ["small", "paper"])
def test_an_agent_of_ones_own_has_the_settings_of_hex_rl(protocol):
    ours, own = plan(SweepConfig(("a",), ("hex-rl", "mine:agent"), protocol=protocol, seeds=1))
    assert dataclasses.replace(own.config, agent="hex-rl") == ours.config


def test_several_values_make_an_axis():
    settings = ("a2c.discount=0.9,0.99", "memory=none", "emulator-seed=none", "emulator-seed=7")
    planned = plan(SweepConfig(("a",), seeds=1, settings=settings))
    assert [(p.config.a2c.discount, p.config.emulator_seed, p.config.memory) for p in planned] == [
        (discount, seed, "none") for discount in (0.9, 0.99) for seed in (None, 7)
    ]
    assert planned[-1].name == "a_hex-rl_game+im_a2c.discount=0.99-emulator_seed=7_0"
    results = Results(tuple(run("zork1", n, variant=p.variant) for n, p in enumerate(planned)))
    assert "a2c.discount=0.99 emulator_seed=7" in results.table().rows[3]


def compared(seed, score, discount=0.9, game="zork1"):
    figures = (game, game, "hex-rl", "game", 800, score, 9, None, 5, None, "", {})
    return hexjax.Compared(*figures, seed, {"a2c.discount": discount, "window": 4}, game_max=10)


def test_runs_are_grouped_by_their_settings(tmp_path):
    found = [compared(0, 0), compared(0, 7, 0.5), compared(1, 0), compared(2, 10)]
    hexjax.Comparison([*found, found[0]]).write(tmp_path)
    three, one = csv.DictReader(io.StringIO((tmp_path / "comparison.csv").read_text()))
    # Clopper and Pearson's interval for one win in three is from 0.008 to 0.906.
    interval = float(three["mean_score_low"]), float(three["mean_score_high"])
    assert interval == pytest.approx((0.08, 9.06), abs=0.1)
    assert (one["settings"], one["seeds"], one["mean_score_low"]) == ("a2c.discount=0.5", "1", "")
    row = "| a2c.discount=0.9 | 800 | 3 | 3.3 (0.0 to 10.0) | [0.1, 9."
    assert row in (tmp_path / "comparison.md").read_text()
    assert "3 & 3.3 (0.0 to 10.0) &" in (tmp_path / "comparison.tex").read_text()


def test_an_escape_in_a_name_reaches_no_table(tmp_path, capsys):
    name = "a\x1b[2J\x9b[red]$^$"
    for scores in (
        hexjax.Comparison([compared(0, 1, game=name)]),
        Results((run(name, 1, curve=((8, 1),)),)),
    ):
        scores.write(tmp_path)
        scores.table().print()
    files = [file for file in tmp_path.iterdir() if file.suffix != ".pdf"]
    for text in (capsys.readouterr().out, *(file.read_text() for file in files)):
        assert "[red]" in text
        assert text.replace("\n", "").isprintable()


def bonus_of(bonuses):
    return lambda before, after: bonuses["room"]


def begun(out, name, **recorded):
    """A folder as a run leaves it when it has just begun."""
    (out / "jobs").mkdir(exist_ok=True)
    with runs.writing(out / name, "hexjax train", recorded):
        pass


def test_a_part_with_no_name_is_refused_wherever_runs_could_be_reused(tmp_path):
    config, reward = SweepConfig(("belfry",), seeds=1), bonus_of({"room": 5.0})
    assert hexjax.sweep(tmp_path, config, dry_run=True, reward=reward).runs[0].state == "waiting"
    (other_seed,) = plan(dataclasses.replace(config, first_seed=7), {"reward": name_of(reward)})
    begun(tmp_path, other_seed.name)
    for out, settings, cluster in (
        (tmp_path, config, None),
        (tmp_path / "new", config, Cluster("slurm")),
        (tmp_path / "new", dataclasses.replace(config, known=tmp_path / "results.json"), None),
    ):
        with pytest.raises(UserError, match="Named"):
            hexjax.sweep(out, settings, cluster, dry_run=True, reward=reward)


def test_a_chosen_setting_or_name_never_gives_way_to_the_runs(tmp_path):
    config, reward = SweepConfig(("belfry",), seeds=2), bonus_of({"room": 5.0})
    first, _ = plan(dataclasses.replace(config, settings=("a2c.fade-power=2",)))
    begun(tmp_path, first.name, **dataclasses.asdict(first.config))
    results = hexjax.sweep(tmp_path, config, dry_run=True)
    assert [each.config.a2c.fade_power for each in results.runs] == [2, 2]
    with pytest.raises(UserError, match="fade_power"):
        hexjax.sweep(tmp_path, dataclasses.replace(config, settings=("a2c.fade-power=6",)))

    first, _ = plan(config, {"reward": "named:a b"})
    begun(tmp_path, first.name, **dataclasses.asdict(first.config))
    hexjax.sweep(tmp_path, config, dry_run=True, reward=Named("a b", reward))
    with pytest.raises(UserError, match=r"other settings \(reward"):
        hexjax.sweep(tmp_path, config, dry_run=True, reward=Named("a/b", reward))


@pytest.mark.slow
def test_two_closures_make_two_sets_of_runs(tmp_path):
    config = SweepConfig(("belfry",), ("lstm-a2c",), seeds=1, steps=8, settings=TINY.split())
    small, large = bonus_of({"room": 0.1}), bonus_of({"room": 5.0})
    assert hexjax.sweep(tmp_path, config, reward=small).runs[0].state == "done"
    with pytest.raises(UserError, match="Named"):
        hexjax.sweep(tmp_path, config, reward=large)
    (done,) = hexjax.sweep(tmp_path, config, reward=Named("large", large)).runs
    assert hexjax.sweep(tmp_path, config, reward=Named("large", large)).runs == (done,)
    lines = [json.loads(file.read_text()) for file in sorted(tmp_path.glob("*/metrics.jsonl"))]
    assert lines[0]["reward"] == pytest.approx(50 * lines[1]["reward"])


SCRIPT = """
import glob, jax, optax, hexjax, hexjax.models, runjax

def agent(spec):
    return hexjax.models.drrn(spec)

settings = "environments=2 window=4 model.hidden-size=4 model.embedding-size=4 q.batch-size=2"
config = hexjax.SweepConfig(("cooking-1",), ("drrn",), seeds=2, steps=8, settings=settings.split())
parts = dict(optimiser=runjax.Named("sgd", optax.sgd(0.1)), callback=lambda _: open("called", "w"))
for _ in range(2):
    results = hexjax.sweep("sweep", config, hexjax.Cluster(parallel=1), agent=agent, **parts)
    assert [run.state for run in results.runs] == ["done", "done"], results
assert not jax._src.xla_bridge.backends_are_initialized()  # or it would hold the jobs' devices
agents = [hexjax.load(run, agent=agent) for run in glob.glob("sweep/cooking*")]
hexjax.compare(agents, hexjax.CompareConfig(2, 3, 0, speed_steps=0)).write("tables")
"""


@pytest.mark.slow
def test_a_script_sweeps_and_compares_its_own_parts_on_a_cooking_level(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    assert (tmp_path / "called").exists()
    (row,) = csv.DictReader(io.StringIO((tmp_path / "tables/comparison.csv").read_text()))
    assert (row["game"], row["agent"], row["seeds"]) == ("cooking-1", "__main__:agent", "2")
    assert float(row["evaluation_score_high"]) > float(row["evaluation_score"]) >= 0


def test_a_default_that_a_run_spelled_out_is_no_departure_and_the_run_is_taken_over(tmp_path):
    config = SweepConfig(("belfry",), protocol="paper", seeds=1)
    recorded = completed(plan(config)[0].config, is_story=True)
    assert recorded.model.rounds == 0 and not departures(recorded)
    done = RunResult("belfry", recorded, "done", 50, recorded.steps, 7.0, 9)
    (known := tmp_path / "known.json").write_text(Results((done,)).to_json())
    again = hexjax.sweep(tmp_path / "new", dataclasses.replace(config, known=known), dry_run=True)
    assert again.runs == (done,)


def test_settings_become_departures():
    (planned,) = plan(SweepConfig(("a",), protocol="paper", seeds=1, settings=("a2c.discount=.5",)))
    assert departures(planned.config) == ["a2c.discount is 0.5, not 0.9"]


@pytest.mark.parametrize("agent", ["drrn", "tdqn"])
def test_bags_are_a_departure_that_settings_undo(agent):
    def told(*settings):
        (planned,) = plan(SweepConfig(("a",), (agent,), seeds=1, settings=settings))
        return "; ".join(departures(planned.config))

    assert "model.text_encoder is bags" in told()
    undone = told("model.text-encoder=distinct", "model.graph-size=50")
    assert "text_encoder" not in undone and "graph_size" not in undone


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"settings": ("colour=red",)}, "no NAME=VALUE"),
        ({"settings": ("seed=3",)}, "has a flag"),
        ({"settings": ("window=many",)}, "window must be of type int"),
        ({"settings": ("model.grounded=0",)}, "grounded must be of type bool"),
        ({"settings": ("window=none",)}, "window must be of type int"),
        ({"settings": ("window=0",)}, "at least 1"),
        ({"games": ("a/zork1.z5", "zork1")}, "same name"),
        ({"games": "zork1"}, "must be a tuple"),
        ({"agents": ("bert",)}, "no agent"),
        ({"seeds": 0}, "at least 1"),
    ],
)
def test_mistakes(fields, cause):
    with pytest.raises(UserError, match=cause):
        plan(SweepConfig(**fields))


@pytest.mark.parametrize(
    ("column", "completion"),
    [(HEX, 28.2), (("qbert", "game"), 30.8), (("tdqn", "game"), 15.2), (("drrn", "game"), 25.5)],
)
def test_the_published_scores_give_the_published_completion(column, completion):
    shares = [published(game, *column)[0] / most for game, most in MAXIMA.items()]
    assert 100 * sum(shares) / 9 == pytest.approx(completion, abs=0.06)


def test_figures_by_hand():
    library = [run("library", 3), run("library", 9, 1), run("library", 30, 2, "stopped")]
    zork1 = [run("zork1", 35), run("zork1", 35, 1)]
    results = Results((*library, *zork1, run("ztuu", None, 0, "waiting")))
    eps, best = results.scores("library", HEX)
    assert (eps.value, eps.extremes, eps.published) == (6, (3, 9), 13.8)
    assert (best.value, best.extremes, best.published) == (7, (4, 10), 21)
    # Two seeds both miss a level once in forty times, if 1 - 0.025 ** 0.5 of all seeds reach it.
    low, high = results.scores("zork1", HEX)[0].interval
    assert (low, high) == pytest.approx((35 * 0.158, 35 + 315 * 0.842), rel=0.05)
    (eps, _), games = results.completion(HEX)
    assert (games, eps.value, eps.extremes) == (2, 15, (10, 20))
    assert eps.published == pytest.approx(50 * (13.8 / 30 + 30.2 / 350))
    table = results.table().markdown()
    assert "| library | hex-rl, game+im | 200,000 | 2 of 3 | 6.0 (3.0 to 9.0) | [" in table
    assert "| ztuu | hex-rl, game+im | 200,000 | 0 of 1 |  |  | 5.1 |" in table
    assert "| % of 2 games |" in table
    assert "(1) 200,000 steps, not 1,600,000" in table
    assert "fewer seeds than five" in table


def test_text_stays_text():
    results = Results((run("=a_b", None, state="failed", error=r"@x | <b> __c__ \input{y} 5%"),))
    (row,) = csv.DictReader(io.StringIO(to_csv(results.records())))
    assert (row["game"], row["error"][:3]) == ("'=a_b", "'@x")
    assert r"@x \| \<b\> \_\_c\_\_" in results.table().markdown()
    assert r"\textbackslash{}input\{y\} 5\%" in results.table().latex()
    assert r"=a\_b & hex-rl, game+im & 200,000 & 0 of 1 & 1" in results.table().latex()


def test_a_failure_is_told_while_the_run_is_queued_again():
    results = Results((run("zork1", None, state="queued", error="diverged"),))
    assert "seed 0 failed, and was started again: diverged" in results.table().markdown()


def test_results_are_read_back_or_refused(tmp_path):
    results = Results((run("zork1", 3, curve=((8, 1.5),)), run("ztuu", None, 4, "waiting")))
    (path := tmp_path / "results.json").write_text(text := results.to_json())
    assert Results.read(path) == results
    for spoilt in (text[:-9], "[]", text.replace('"mean_score": 3', '"mean_score": "3"')):
        path.write_text(spoilt)
        with pytest.raises(UserError, match="damaged"):
            Results.read(path)


def test_the_docs_tables_are_those_of_the_result_files(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    from text_games import table

    page = (ROOT / "docs/results.md").read_text()
    files = sorted((ROOT / "experiments/results").glob("text_games_*.json"))
    assert len(files) == page.count("<!-- text_games_") > 0
    for file in files:
        assert f"<!-- {file.stem} -->\n\n{table(Results.read(file))}\n" in page


@pytest.mark.slow
def test_a_sweep_with_a_failure_goes_on_and_is_not_repeated(tmp_path, capsys):
    out = tmp_path / "sweep"
    command = (
        f"sweep --out {out} --games belfry --agents lstm-a2c --seeds 2 --steps 16 --settings {TINY}"
    )
    assert main([*command.split(), "--dry-run"]) == 0
    assert "2 of 2 runs are to go" in capsys.readouterr().err
    assert not out.exists()

    (out / "jobs").mkdir(parents=True)
    (out / "belfry_lstm-a2c_game_0").write_text("in the way")
    assert main(command.split()) == 2
    assert "1 of 2" in capsys.readouterr().out
    failed, done = Results.read(out / "results.json").runs
    assert (failed.state, "is a file" in failed.error) == ("failed", True)
    summary = json.loads((out / "belfry_lstm-a2c_game_1/summary.json").read_text())
    assert (done.state, done.env_steps, done.mean_score) == ("done", 16, summary["mean_score"])
    assert done.hardware.endswith("1 core)")
    assert (out / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert "seed 0 failed" in (out / "table.md").read_text()

    assert main([*command.split(), "--seeds=2", "--dry-run"]) == 0
    assert "1 of 2 runs are to go" in capsys.readouterr().err
    assert main([*command.split(), "max-idle=5"]) == 2
    assert "other settings (max_idle)" in capsys.readouterr().err

    config = SweepConfig(("belfry",), ("lstm-a2c",), seeds=2, steps=16, settings=TINY.split())
    elsewhere = dataclasses.replace(config, known=out / "results.json")
    assert hexjax.sweep(tmp_path / "other", elsewhere, Cluster("none")).runs[1] == done
    longer = dataclasses.replace(elsewhere, steps=24)
    assert hexjax.sweep(tmp_path / "other", longer, dry_run=True).runs[1].state == "waiting"
    with pytest.raises(UserError, match="would overwrite"):
        hexjax.sweep(out, longer)
    longer = dataclasses.replace(config, steps=24)
    assert hexjax.sweep(out, longer, dry_run=True).runs[1].state == "stopped"
    (_, shorter) = hexjax.sweep(out, dataclasses.replace(config, steps=8), dry_run=True).runs
    assert (shorter.state, shorter.config.steps) == ("done", 16)
    with pytest.raises(UserError, match="other files"):
        hexjax.sweep(tmp_path, config)
