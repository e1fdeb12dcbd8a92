"""Windows, spans, and the files that hold questions."""

import dataclasses
import json

import jax
import numpy as np
import pytest

from hexjax.language import Question, Reader, load_pretrained, read_squad, write_squad
from hexjax.language.reader import best_spans, windows, with_targets
from runjax import UserError


@pytest.fixture(scope="module")
def model(tiny_models):
    return load_pretrained(tiny_models / "reader")


def peaks(length, starts, ends):
    probabilities = np.full((2, length), 1e-4)
    for row, weights in zip(probabilities, (starts, ends), strict=True):
        row[list(weights)] = list(weights.values())
    return probabilities


def test_each_start_takes_its_own_end():
    found = best_spans(peaks(12, {2: 0.5, 6: 0.3, 9: 0.2}, {3: 0.2, 7: 0.5, 9: 0.3}))
    assert [span[:2] for span in found] == [(6, 7), (2, 3), (9, 9)]
    assert found[0][2] == pytest.approx(np.sqrt(0.3 * 0.5))


def test_rival_starts_of_one_answer_give_one_span_and_the_first_token_gives_none():
    assert [span[:2] for span in best_spans(peaks(8, {2: 0.6, 3: 0.4}, {4: 1}))] == [(2, 4)]
    assert best_spans(peaks(8, {0: 0.6, 3: 0.4}, {0: 0.6, 4: 0.4})) == []


@pytest.mark.parametrize(("max_length", "stride"), [(12, 2), (12, 128), (64, 3)])
def test_windows_cover_the_passage_and_point_at_whole_answers(model, max_length, stride):
    passage = "mud " * 9 + "lamp key " + "wall " * 9 + "rope"
    answers = {(36, 44): "lamp key", (90, 94): "rope"}
    covered, taught = set(), set()
    for window in windows(model.tokenizer, "What is here?", passage, max_length, stride):
        tokens = with_targets(window, list(answers))
        assert len(tokens["ids"]) <= max_length
        assert model.tokenizer.decode(tokens["ids"][1:4]) == "what is here"
        assert tokens["starts"].sum() == tokens["ends"].sum() == 1
        covered |= set(window.offsets[tokens["allowed"]][1:, 0])
        for first, last in zip(
            *map(np.flatnonzero, (tokens["starts"], tokens["ends"])), strict=True
        ):
            taught.add(model.tokenizer.decode(tokens["ids"][first : last + 1]))
    assert len(covered) == len(passage.split())
    assert taught - {"[CLS]"} <= set(answers.values())
    assert "rope" in taught and ("lamp key" in taught or stride == 128)


def test_answers_are_cached_and_do_not_depend_on_their_batch(model):
    pairs = [("What is here?", "a lamp " * count + "key.") for count in (1, 2, 3, 20)]
    reader = Reader(model)
    together = reader(pairs + pairs[:1])
    assert together[0] and together == reader(pairs + pairs[:1])
    assert reader.windows_read == len(pairs)
    alone = Reader(model)
    assert [alone([pair])[0] for pair in pairs[::-1]] == together[-2::-1]
    assert reader([("What is here?", "")]) == [()]


def test_a_failed_reading_is_an_error(model):
    broken = dataclasses.replace(model, params=jax.tree.map(lambda x: x * np.nan, model.params))
    with pytest.raises(UserError, match="not finite"):
        Reader(broken)([("Where am I?", "Hall")])
    with pytest.raises(UserError, match="fills max_length"):
        Reader(model, max_length=6)([("Where am I?", "Hall")])


def test_a_squad_model_answers_far_into_a_long_text_or_not_at_all(from_hub):
    reader = Reader(from_hub("deepset/tinyroberta-squad2"), max_length=48, stride=24)
    text = "Rain falls on the roof. " * 12 + "The verger keeps the key in the crypt."
    found, absent = reader([("Where is the key kept?", text), ("Who rang the bell?", text)])
    assert "crypt" in found[0].text and text.startswith(found[0].text, found[0].start)
    assert absent == ()


def squad(*answers, **entry):
    question = {"question": "What?", "answers": list(answers)} | entry
    return {
        "data": [{"title": "t", "paragraphs": [{"context": "a red key, a key", "qas": [question]}]}]
    }


def test_squad_files_keep_every_answer_once(tmp_path):
    file = tmp_path / "questions.json"
    questions = [Question("What?", "café, key", ((0, 4), (6, 9)), "one"), Question("Who?", "x")]
    write_squad(file, questions)
    assert read_squad(file) == questions
    rivals = [{"text": "red key"}, {"text": "key", "answer_start": 6}]
    file.write_text(json.dumps(squad(*rivals, {"text": "key", "answer_start": 13})), "utf-16")
    assert read_squad(file)[0].answers == ((2, 9), (13, 16))
    file.write_text(json.dumps(squad(*rivals, is_impossible=True)))
    assert read_squad(file)[0].answers == ()


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (json.dumps(squad())[:-3], "line 1"),
        ("[]", '"data" is missing'),
        ('{"data": []}', "no questions"),
        (json.dumps(squad(question=3)), r'paragraphs\[0\]: "question" is missing'),
        (json.dumps(squad({"text": "key", "answer_start": 1})), "not at its answer_start"),
        (json.dumps(squad({"text": " ", "answer_start": 1})), "empty"),
    ],
)
def test_a_broken_squad_file_is_refused(tmp_path, contents, complaint):
    (tmp_path / "questions.json").write_text(contents)
    with pytest.raises(UserError, match=complaint):
        read_squad(tmp_path / "questions.json")
