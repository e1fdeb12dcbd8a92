"""All answers here are made up by rule, from what the pages show and never from the key."""

import csv
import json
import re
import shutil

import pytest

from hexjax import UserError, study
from hexjax.cli import main
from hexjax.study import answers

HEADER = "form,item,rater,confidence,human_likeness,understandability,comment\n"
FAVOURITES = {"A": "Fact", "B": "Because", "C": "Because three", "D": "Because four"}


def fill(part, page):
    """Confidence goes to the method, human-likeness to its rival, and the rest is left out."""
    shown = re.findall('<div class="explanation"><p>(.*?)<', page.read_text())
    is_method = [text.startswith(FAVOURITES[part.name]) for text in shown]
    rows = list(csv.DictReader(page.with_suffix(".csv").read_text().splitlines()))
    for at, row in enumerate(rows):
        if part.kind == "ratings":
            row["confidence"], row["human_likeness"] = (5, 2) if is_method[at] else (3, 3)
        else:
            row["confidence"], row["human_likeness"] = "AB" if is_method[2 * at] else "BA"
    return rows


def save(path, rows, encoding="utf-8", columns=list, **dialect):
    with path.open("w", newline="", encoding=encoding) as stream:
        writer = csv.DictWriter(stream, columns(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def returned(exported, tmp_path):
    for part in exported.parts:
        for page in part.forms:
            save(tmp_path / f"{page.stem}.csv", fill(part, page))
    return tmp_path


@pytest.fixture
def read(exported, tmp_path):
    """Analyses some text, in which @A stands for the first form of part A."""

    def analyse(text):
        for part in exported.parts:
            text = text.replace(f"@{part.name}", part.forms[0].stem)
        (tmp_path / "answers.csv").write_text(text)
        return study.analyse(exported.path, tmp_path / "answers.csv")

    return analyse


def test_answers_are_unblinded(exported, returned):
    analysis = study.analyse(exported.path, returned)
    means = {("preference", part.method): (1, 0) for part in exported.parts}
    means |= {("rating", "temporal"): (5, 2), ("rating", "immediate"): (3, 3)}
    means["difference", "temporal"] = (2, -1)
    assert len(analysis.estimates) == 6 * 2 * 3  # tables, questions, and all games or one
    for each in analysis.estimates:
        assert each.mean == means[each.measure, each.method][each.question == "human_likeness"]
    first = analysis.estimates[0]
    assert (first.game, first.answers, first.raters, first.items) == (None, 40, 10, 8)
    assert first.binomial_p_value == pytest.approx(2 / 2**40)
    assert first.binomial_p_value < first.p_value < 0.05
    assert "10 of 10 forms are back, with 80 of their 120 answers" in analysis.notes[0]


def test_the_command_prints_tables_or_json(exported, returned, capsys):
    assert main(["study", "analyse", str(exported.path), str(returned)]) == 0
    assert "Part A, tower: share who prefer graph attention" in capsys.readouterr().out
    assert main(["study", "analyse", str(exported.path), str(returned), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed["correlations"][0]["questions"] == ["confidence", "human_likeness"]


@pytest.mark.parametrize(
    "form",
    [
        {"encoding": "utf-8-sig", "delimiter": ";"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"encoding": "utf-8", "quoting": csv.QUOTE_ALL, "columns": sorted},
    ],
)
def test_files_as_spreadsheets_save_them(exported, tmp_path, form):
    rows = fill(exported.parts[1], exported.parts[1].forms[0])
    rows[0] |= {"rater": "Zoë", "comment": 'Odd; "très" odd,\nin 1, 2, 3, 4, 5 ways'}
    plain = study.analyse(exported.path, save(tmp_path / "plain.csv", rows))
    assert [each.text for each in plain.comments] == ['Odd; "très" odd, in 1, 2, 3, 4, 5 ways']
    assert study.analyse(exported.path, save(tmp_path / "other.csv", [*rows, {}], **form)) == plain


def test_answers_as_people_type_them(read):
    header = "Form,Item,Confidence,Human-likeness,Understandability,Goal context,Readability\n"
    typed = read(
        f'Ratings\n\n{header}@B,1E+00, 4.0,"2,0",strongly AGREE,n/a\n@A,1,a,Explanation B\n'
    )
    assert typed == read(f"{header}@B,1,4,2,5,,\n@A,1,A,B,,,\n")


def test_two_people_may_share_a_form(read):
    analysis = read(f"{HEADER}@A,1,p1,A,A,A,'=1+1\n@A,1,p2,B,A,A,\n")
    assert (analysis.estimates[0].raters, analysis.estimates[0].mean) == (2, 0.5)
    assert [(each.rater, each.text) for each in analysis.comments] == [("p1", "=1+1")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("@A,1,,A,A,A,\n@A,1,,B,A,A,", "line 3 repeats .*line 2"),
        ("@A,1,p1,A,A,A,\n@A,1,P1,A,A,A,", "judges one item twice"),
        ("@A,1,p1,A,A,A,\n@A,1,p2,A,A,A,\n@A,2,,A,A,A,", "line 4 names no rater"),
        ("zzzzzzzz-A01,1,,A,A,A,", "not of this study"),
        ("@A,5,,A,A,A,", "item must be 1 to 4, got '5'"),
        ("@A,1,,1,A,A,", "line 2: confidence must be A or B"),
        ("@A,1,,A,A,A,so, so", "8 cells under a header of 7"),
        ('@A,1,,A,A,A,"so\n@A,2,,A,A,A,so"', "quotes do not pair up"),
        ("@B,1,,3,3,3,", "needs the column goal_context"),
        ("@A,1,,,,,", "no question is answered"),
    ],
)
def test_ambiguous_answers_are_refused(read, rows, message):
    with pytest.raises(UserError, match=message):
        read(HEADER + rows)


@pytest.mark.parametrize("rating", ["0", "6", "3.5", "4.000", "A"])
def test_ratings_off_the_scale_are_refused(read, rating):
    with pytest.raises(UserError, match="whole number from 1 to 5"):
        read(f"goal_context,readability,{HEADER}{rating},3,@B,1,,3,3,3,")


def test_folders(exported, returned, monkeypatch):
    expected, one = study.analyse(exported.path, returned), next(returned.iterdir())
    (returned / f"._{one.name}").write_bytes(b"\0")
    assert study.analyse(exported.path, [one, returned, exported.path / "forms"]) == expected
    for name, message in (("copy.csv", "repeats"), ("late.xlsx", "save it as CSV")):
        shutil.copy(one, returned / name)
        with pytest.raises(UserError, match=message):
            study.analyse(exported.path, returned)
    monkeypatch.setattr(answers, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="too large"):
        study.analyse(exported.path, one)


@pytest.mark.parametrize(
    ("key", "message"), [("{", "damaged"), ('{"format_version": 99}', "newer"), (None, "no key")]
)
def test_broken_keys_are_refused(tmp_path, key, message):
    if key:
        (tmp_path / "key.json").write_text(key)
    with pytest.raises(UserError, match=message):
        study.analyse(tmp_path, tmp_path)
