"""`hexjax finetune` on tiny models: it learns, resumes exactly, and guards the games."""

import dataclasses
import json
import random
import re

import numpy as np
import pytest

import hexjax
from hexjax.cli import main
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.language import (
    QA_PAPER,
    ActionModel,
    Question,
    Reader,
    TuneConfig,
    load_pretrained,
    read_squad,
    walkthrough_moves,
    write_squad,
)
from hexjax.language.exclusion import is_excluded
from hexjax.language.tuning import Batches, learning_rate
from runjax import DivergedError, UserError

pytestmark = pytest.mark.slow

SMALL = TuneConfig(steps=150, learning_rate=0.005, warmup_steps=5, decay_steps=150, max_length=32)


def things_among_scenery(count):
    rng = random.Random(0)
    for _ in range(count):
        passage = " ".join(rng.choices(["lamp", "key", "wall", "mud"], [1, 1, 4, 4], k=7))
        answers = tuple(match.span() for match in re.finditer("lamp|key", passage))
        yield Question("What is here?", passage, answers, "905")


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "questions.json"
    write_squad(file, [*things_among_scenery(300), Question("Where am I?", "mud", (), "zork1")])
    return file


def test_qa_learns_several_answers_and_none_and_resumes_exactly(tiny_models, questions, tmp_path):
    config = dataclasses.replace(SMALL, model=tiny_models / "encoder")
    whole = hexjax.finetune_qa(tmp_path / "whole", config, data=[questions])
    assert (whole.steps, whole.sequences, whole.games) == (150, 300, ["905"])
    passages = ["wall key mud mud lamp wall key", "mud wall mud mud wall wall mud"]
    found, none = Reader(tmp_path / "whole")([("What is here?", text) for text in passages])
    assert sorted(answer[:2] for answer in found) == [("key", 5), ("key", 27), ("lamp", 17)]
    assert none == ()

    hexjax.finetune_qa(tmp_path / "parts", dataclasses.replace(config, steps=70), data=[questions])
    assert main(["finetune", "qa", f"--out={tmp_path / 'parts'}", "--steps=150"]) == 0
    resumed = hexjax.finetune_qa(tmp_path / "parts")  # all else comes from the run
    assert load_pretrained(resumed.model).checksum() == load_pretrained(whole.model).checksum()
    assert len({(tmp_path / run / "metrics.jsonl").read_text() for run in ("whole", "parts")}) == 1
    assert "905" in (tmp_path / "whole" / "report.html").read_text()

    write_squad(other := tmp_path / "other.json", things_among_scenery(299))
    with pytest.raises(UserError, match="other settings"):
        hexjax.finetune_qa(tmp_path / "whole", config, data=[other])


def test_the_papers_preset_does_not_resume_another_run(tiny_models, questions, tmp_path, capsys):
    config = TuneConfig(model=tiny_models / "encoder", steps=0, max_length=32)
    hexjax.finetune_qa(tmp_path, config, data=[questions])
    flags = [f"--out={tmp_path}", "--steps=0", "--max-length=32"]
    assert main(["finetune", "qa", *flags]) == 0
    assert main(["finetune", "qa", "paper", *flags]) == 2
    assert "accumulation is 2 there, not 24" in capsys.readouterr().err


def test_actions_are_learnt_but_never_from_the_game_to_be_explained(tiny_models, tmp_path, capsys):
    (folder := tmp_path / "transcripts").mkdir()
    lines = [
        f"[CLS] x [SEP] y [SEP] {seen} [SEP] {command} [SEP]\n"
        for seen, command in (("a", "up"), ("b", "dig"))
    ]
    (folder / "club-night.txt").write_text("".join(lines) * 8)
    (folder / "zork1.txt").write_text("this is never read")
    flags = [f"--{name}={value}" for name, value in dataclasses.asdict(SMALL).items()][1:]
    command = ["finetune", "actions", f"--model={tiny_models / 'gpt2'}", f"--data={folder}", *flags]
    assert main([*command, f"--out={tmp_path / 'run'}", "--json"]) == 0
    printed = capsys.readouterr()
    assert "leaving out zork1.txt" in printed.err
    assert json.loads(printed.out)["games"] == ["night"]

    model, contexts = (
        ActionModel(tmp_path / "run", game="zork1"),
        [("x", "y", "a"), ("x", "y", "b")],
    )
    proposals = model.propose(contexts, 3, beams=5)
    assert [some[0].command for some in proposals] == ["up", "dig"]
    scores = model.score(contexts, [["up"], ["dig"]])
    np.testing.assert_allclose(
        np.ravel(scores), [p[0].log_probability for p in proposals], atol=1e-3
    )
    with pytest.raises(UserError, match="was tuned on night"):
        ActionModel(tmp_path / "run", game="night")


def test_questions_are_made_from_a_game(story, tiny_models, tmp_path):
    command = ["finetune", "qa", "paper", f"--model={tiny_models / 'encoder'}", "--steps=0"]
    flags = ["--games", str(story("905")), "--max-length=128", "--per-kind=5", f"--out={tmp_path}"]
    assert main([*command, *flags]) == 0
    assert json.loads((tmp_path / "config.json").read_text())["accumulation"] == 24
    made = read_squad(tmp_path / "questions.json")
    assert {question.text for question in made} == {
        "Where am I?",
        "What is here?",
        "What am I carrying?",
    }
    with pytest.raises(UserError, match="holds no tuned model yet"):
        Reader(tmp_path)


def test_mistakes_claim_no_folder(tiny_models, questions, tmp_path, capsys):
    model, out = f"--model={tiny_models / 'encoder'}", tmp_path / "run"
    for flags, complaint in {
        ("qa", model, "--max-length=64"): "nothing to learn from",
        ("qa", model, f"--data={questions}"): "max_length must be at most 128",
        ("qa", model, "--max-length=64", "--games=belfry"): "no walkthrough",
        ("qa", f"--model={tiny_models / 'gpt2'}", "--max-length=64"): "give an encoder",
        ("actions", model): "give a GPT-2",
        ("actions", f"--data={questions}"): "line 1",
        ("qa", "--warmup-steps=500"): "decay_steps must be at least 501",
    }.items():
        assert main(["finetune", *flags, f"--out={out}"]) == 2
        assert complaint in capsys.readouterr().err
        assert not out.exists()


def test_a_diverging_run_writes_no_model(tiny_models, questions, tmp_path):
    config = dataclasses.replace(SMALL, model=tiny_models / "encoder", learning_rate=1e30)
    with pytest.raises(DivergedError):
        hexjax.finetune_qa(tmp_path, config, data=[questions])
    assert not (tmp_path / "model").exists()


def test_an_epoch_holds_every_sequence_once():
    sequences = [{"ids": np.full(1 + number % 30, number)} for number in range(50)]
    batches = Batches(sequences, SMALL)
    epochs = [
        [
            first
            for n in range(at, at + batches.per_epoch)
            for first in batches[n]["ids"][batches[n]["mask"][:, 0], 0]
        ]
        for at in (0, batches.per_epoch)
    ]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(50))
    assert epochs[0] != epochs[1]


def test_the_papers_rate_rises_and_falls():
    rates = learning_rate(QA_PAPER, np.array([0, 814, 8144, 9000])) / 3e-5
    np.testing.assert_allclose(rates, [1 / 815, 1, 0.05, 0.05], rtol=1e-4)


def test_the_schedule_lasts_as_long_as_the_run():
    rates = learning_rate(TuneConfig(steps=4030), np.array([30, 2030, 4030])) / 5e-5
    np.testing.assert_allclose(rates, [1, 0.525, 0.05], rtol=1e-4)


def test_a_game_is_left_out_by_any_of_its_names_or_by_its_text(story):
    names = ["zork_1.txt", "Zork I (1980).txt", "intfic_clubfloyd_20160401.html", "Deep-Home.json"]
    assert all(is_excluded(name, (), PAPER_GAMES) for name in names)
    assert not any(is_excluded(name, (), PAPER_GAMES) for name in ("zork2.txt", "zork_10.txt"))
    assert not is_excluded(names[2], (), exclude=())
    for game in ("pentari", "awaken"):  # both are made with Inform's library
        replies = [move.context.next_observation for move in walkthrough_moves(story(game))]
        assert is_excluded("monday.txt", replies[:15], ["pentari"]) == (game == "pentari")
