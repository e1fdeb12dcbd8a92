import csv
import dataclasses
import io
import json
from pathlib import Path

import optax
import pytest

import hexjax
from hexjax import Cluster, Results, SweepConfig, UserError
from hexjax.cli import main
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.sweeps import tables
from hexjax.sweeps.formats import to_csv
from hexjax.sweeps.plan import departures, plan, under_protocol
from hexjax.sweeps.published import published
from hexjax.sweeps.results import RunResult

ROOT = Path(__file__).parents[3]
HEX = ("hex-rl", "game+im")
MAXIMA = dict(zip(PAPER_GAMES, (350, 30, 360, 51, 70, 100, 150, 300, 35), strict=True))
TINY = "environments=2 window=4 model.max-tokens=32 model.embedding-size=4 model.hidden-size=4"


def run(game, score, seed=0, state="done", **more):
    config = dataclasses.replace(under_protocol("hex-rl", "small"), seed=seed)
    return RunResult(
        game, config, state, MAXIMA.get(game, 50), 9, score, score and score + 1, **more
    )


def test_the_papers_protocol():
    config = SweepConfig(("zork1",), ("hex-rl", "kg-a2c", "qbert", "sha-kg"), protocol="paper")
    runs = [each.config for each in plan(config)]
    assert [each.seed for each in runs] == sorted([0, 1, 2, 3, 4] * 4)
    assert [each.graph for each in runs[:4]] == ["qa", "rules", "qa", "rules"]
    assert [each.steps for each in runs[:4]] == [1_600_000] * 3 + [3_200_000]
    assert {(c.valid_actions, c.model.text_encoder) for c in runs} == {("exact", "carried")}
    assert not any(map(departures, runs))


@pytest.mark.parametrize("protocol", ["small", "paper"])
def test_an_agent_of_ones_own_has_the_settings_of_hex_rl(protocol):
    ours, own = plan(SweepConfig(("a",), ("hex-rl", "mine:agent"), protocol=protocol, seeds=1))
    assert dataclasses.replace(own.config, agent="hex-rl") == ours.config


def test_several_values_make_an_axis():
    settings = ("a2c.discount=0.9,0.99", "window=4", "emulator-seed=none", "emulator-seed=7")
    planned = plan(SweepConfig(("a",), seeds=1, settings=settings))
    assert [(p.config.a2c.discount, p.config.emulator_seed, p.config.window) for p in planned] == [
        (discount, seed, 4) for discount in (0.9, 0.99) for seed in (None, 7)
    ]
    assert planned[-1].name == "a_hex-rl_game+im_a2c.discount=0.99-emulator_seed=7_0"
    results = Results(tuple(run("zork1", n, variant=p.variant) for n, p in enumerate(planned)))
    assert "a2c.discount=0.99 emulator_seed=7" in tables.rows_and_notes(results)[0][3][0]


def test_runs_are_grouped_by_their_settings(tmp_path):
    def compared(seed, score, discount):
        figures = ("", "zork1", "hex-rl", "game", 800, score, 9, None, 5, None, "", {})
        return hexjax.Compared(*figures, seed, {"a2c.discount": discount, "window": 4})

    runs = [compared(0, 1, 0.9), compared(0, 7, 0.5), compared(1, 2, 0.9), compared(2, 3, 0.9)]
    hexjax.Comparison([*runs, runs[0]]).write(tmp_path)
    three, one = csv.DictReader(io.StringIO((tmp_path / "comparison.csv").read_text()))
    # The tables give t = 4.303 for two degrees of freedom.
    assert float(three["mean_score_high"]) == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)
    assert (one["settings"], one["seeds"], one["mean_score_low"]) == ("a2c.discount=0.5", "1", "")
    assert (
        "| a2c.discount=0.9 | 800 | 3 | 2.0 [-0.5, 4.5] |"
        in (tmp_path / "comparison.md").read_text()
    )
    assert "3 & 2.0 [-0.5, 4.5] &" in (tmp_path / "comparison.tex").read_text()


@pytest.mark.slow
def test_a_sweep_hands_its_parts_to_each_run_and_can_be_compared(tmp_path, capsys):
    config = SweepConfig(("belfry",), ("lstm-a2c",), seeds=2, steps=8, settings=TINY.split())
    parts = {"optimiser": optax.sgd(0.1), "reward": lambda before, after: 1.0}
    parts |= {"algorithm": lambda ours: ours, "callback": lambda _: (tmp_path / "called").touch()}
    first, _ = hexjax.sweep(out := tmp_path / "sweep", config, Cluster(parallel=1), **parts).runs
    assert (first.state, (tmp_path / "called").exists()) == ("done", True)
    assert "<lambda>" in first.config.reward and "algorithm=" in first.variant
    assert hexjax.sweep(out, config, dry_run=True, **parts).runs[0] == first
    parts["optimiser"] = optax.sgd(0.2)
    assert hexjax.sweep(out, config, dry_run=True, **parts).runs[0].state == "waiting"
    assert main(["compare", str(out), "--episodes=0", "--speed-steps=0", f"--out={out}"]) == 0
    assert "| belfry | lstm-a2c |  | 8 | 2 |" in (out / "comparison.md").read_text()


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
        ({"settings": ("window=many",)}, "like 8"),
        ({"settings": ("model.grounded=0",)}, "like True"),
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
    runs = [run("library", 3), run("library", 9, 1), run("library", 30, 2, "stopped")]
    results = Results(
        (*runs, run("zork1", 35), run("zork1", 35, 1), run("ztuu", None, 0, "waiting"))
    )
    # The tables give t = 12.706 for one degree of freedom.
    assert results.scores("library", HEX) == [
        (6, pytest.approx((6 - 3 * 12.706, 6 + 3 * 12.706), abs=0.01), 13.8),
        (7, pytest.approx((7 - 3 * 12.706, 7 + 3 * 12.706), abs=0.01), 21),
    ]
    (eps, _), games = results.completion(HEX)
    assert games == 2
    assert (eps.value, *eps.interval) == pytest.approx((15, -48.53, 78.53), abs=0.01)
    assert eps.published == pytest.approx(50 * (13.8 / 30 + 30.2 / 350))
    table = tables.markdown(results)
    assert "| library | 2 of 3 | 6.0 [-32.1, 44.1] | 13.8 |" in table
    assert "| ztuu | 0 of 1 | not run | 5.1 |" in table
    assert "% completion, 2 of 3 games" in table
    assert "1. 200,000 steps, not 1,600,000" in table
    assert "fewer seeds than five" in table


def test_text_stays_text():
    results = Results((run("=a_b", None, state="failed", error=r"@x | <b> \input{y} 5%"),))
    (row,) = csv.DictReader(io.StringIO(to_csv(results.records())))
    assert (row["game"], row["error"][:3]) == ("'=a_b", "'@x")
    assert r"@x \| \<b\>" in tables.markdown(results)
    assert r"\textbackslash{}input\{y\} 5\%" in tables.latex(results)
    assert r"=a\_b & 0 of 1 (1) & failed" in tables.latex(results)


def test_a_failure_is_told_while_the_run_is_queued_again():
    results = Results((run("zork1", None, state="queued", error="diverged"),))
    assert "seed 0 failed, and was started again: diverged" in tables.markdown(results)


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
