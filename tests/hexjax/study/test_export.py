import collections
import dataclasses
import json
import random
import re
import subprocess
import sys

import pytest

from hexjax import UserError, study
from hexjax.cli import main
from hexjax.study.design import assign

ONE_FORM = study.StudyConfig(pairs=3, trajectories=1, raters=1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.*")}


def key_of(exported):
    return json.loads((exported.path / "key.json").read_text())


@pytest.mark.parametrize(
    ("items", "per_form", "raters", "count"), [(60, 10, 5, 30), (7, 3, 2, 5), (2, 10, 3, 3)]
)
def test_assignment_is_balanced(items, per_form, raters, count):
    forms = assign(items, per_form, raters, random.Random(0))
    assert len(forms) == count
    assert {len({showing.item for showing in form}) for form in forms} == {min(items, per_form)}
    shown = collections.Counter(tuple(showing) for form in forms for showing in form)
    for item in range(items):
        assert shown[item, 0] + shown[item, 1] in (raters, raters + 1)
        assert abs(shown[item, 0] - shown[item, 1]) <= 1


def test_default_is_the_papers_design(runs, tmp_path):
    exported = study.export(runs, tmp_path)
    assert [(p.method, p.against, p.items, p.identical, len(p.forms)) for p in exported.parts] == [
        ("graph attention", "LSTM attention", 60, 0, 30),
        ("temporal", "immediate", 18, 0, 30),
        ("bayes+calm", "bayes", 48, 12, 24),
        ("bayes+calm+semantic", "bayes+calm", 48, 12, 24),
    ]
    parts = key_of(exported)["parts"]
    games = collections.Counter(item["game"] for item in parts["A"]["items"])
    assert games == {"cave": 30, "tower": 30}
    assert {text.count("\n") for item in parts["A"]["items"] for text in item["texts"]} == {1}
    assert {item["texts"][0].split()[1] for item in parts["B"]["items"]} == {"four.", "so."}


def test_without_a_language_model(make_run, tmp_path, capsys):
    run = make_run("cave", filters=("bayes", "bayes+semantic"))
    flags = ["--out", str(tmp_path), "--raters", "1", "--max-steps", "5"]
    assert main(["study", "export", str(run), *flags]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "bayes+semantic against bayes: 12 pairs on 2 forms; left out 3 identical" in printed
    assert "no language model" in printed
    assert "Too few distinct items to fill part B and C" in printed
    assert "left out 15 of 30 goals" in printed


def test_other_filters(make_run, tmp_path):
    exported = study.export(make_run("cave", filters=("none", "semantic")), tmp_path, ONE_FORM)
    assert [part.kind for part in exported.parts] == ["steps", "ratings"]
    assert "is that of semantic" in exported.notes[0]
    assert "default --filters" in exported.notes[1]


def test_repeats_are_drawn_once(make_run, tmp_path):
    twins = [make_run("cave", episodes=2), make_run("cave", episodes=2)]
    exported = study.export(twins, tmp_path, study.StudyConfig(raters=1))
    assert [part.items for part in exported.parts] == [12, 4, 2, 2]


def test_forms_are_blind_and_offline(exported):
    for part in exported.parts:
        skeletons = set()
        for page in part.forms:
            text = page.read_text() + page.with_suffix(".csv").read_text()
            giveaways = "bayes|calm|semantic|lstm|attention|graph|temporal|immediate|http|src="
            assert not re.search(giveaways, text, re.I)
            boxes = re.sub(r'(?s)(<div class="(?:game|explanation)">).*?</div>', r"\1", text)
            skeletons.add(tuple(re.findall("<[^>]*>", boxes)))
        assert len(skeletons) == 1


def test_a_command_is_worded_as_the_summaries_word_it(make_run, tmp_path):
    file = (run := make_run("cave")) / "trajectories.jsonl"
    file.write_text(file.read_text().replace('"command":', '"command": "take thi", "wording":'))
    for part in study.export(run, tmp_path, ONE_FORM).parts:
        page = part.forms[0].read_text()
        assert "take thing" in page
        assert not re.search(r"take thi\b", page)


def test_game_text_stays_text(make_run, tmp_path):
    run = make_run("cave", extra="</div><script>alert(1)</script>")
    for part in study.export(run, tmp_path, ONE_FORM).parts:
        page = part.forms[0].read_text()
        assert page.count("<script>") == 1
        assert "&lt;script&gt;alert" in page


def test_the_seed_decides_and_nothing_is_replaced(runs, tmp_path):
    first = study.export(runs, tmp_path / "a", ONE_FORM)
    study.export(runs, tmp_path / "b", ONE_FORM)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")

    page = first.parts[0].forms[0]
    page.with_suffix(".csv").write_text("filled in")
    before = contents(first.path)
    page.unlink()
    study.export(runs, first.path, ONE_FORM)
    with pytest.raises(UserError, match="another study"):
        study.export(runs, first.path, dataclasses.replace(ONE_FORM, seed=1))
    with pytest.raises(UserError, match="holds other files"):
        study.export(runs, tmp_path, ONE_FORM)
    assert contents(first.path) == before


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("explanations.json", None, "not explained yet; run `hexjax explain"),
        ("explanations.json", lambda text: text[:100], "is damaged"),
        ("trajectories.jsonl", lambda text: text[:-9], "cut off"),
        ("trajectories.jsonl", lambda text: text.replace("weight", "x"), "is damaged"),
        ("trajectories.jsonl", lambda text: text.partition("\n")[0], "of other episodes"),
        ("trajectories.jsonl", lambda text: text.replace(": 5}", ": 0}"), "of other episodes"),
    ],
)
def test_broken_runs_are_refused(make_run, tmp_path, name, change, message):
    path = make_run("cave") / name
    path.write_text(change(path.read_text())) if change else path.unlink()
    with pytest.raises(UserError, match=message):
        study.export(path.parent, tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_public_names_load_no_jax():
    code = "from hexjax.study import *; import sys; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
