"""Story Cloze, bAbI and JSON-lines files, as people save them."""

import csv
import gzip
import io
import json
import random

import numpy as np
import pytest

from memjax import Example, FitConfig, from_arrays, read_babi, read_cloze, read_records
from memjax.data import tables
from memjax.data.examples import fingerprint
from memjax.data.labels import are_numbers
from memjax.data.sources import as_examples
from memjax.data.vectoriser import Vectoriser
from memjax.data.words import split_words
from memjax.supervised.split import Split, sequences_of
from runjax import UserError

HEADER = ["InputStoryid", *(f"InputSentence{n}" for n in range(1, 5))]
HEADER += ["RandomFifthSentenceQuiz1", "RandomFifthSentenceQuiz2", "AnswerRightEnding"]
HUB = ["story_id", *(f"input_sentence_{n}" for n in range(1, 5))]
HUB += ["sentence_quiz1", "sentence_quiz2", "answer_right_ending"]
ROWS = [
    ["a", "Zoë ran.", '"Stop," I said.', "She did; I won.", "It cost £5.", "Good.", "Bad.", "1"],
    ["b", "NA", "null", "=1+1", "It\u2019s late.", "We left.", "We stayed.", "2"],
]
BABI = "1 Ann left.\n2 Bo ran home.\n3 Where is Bo? \thome\t2\n4 Bo hid.\n5 Who hid?\tBo\t4 2\n"


def table(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(contents, name="file"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


CLOZE_FORMS = {
    "official": table(),
    "tabs": table(delimiter="\t"),
    "tabs without quoting": "\n".join("\t".join(row) for row in (HEADER, *ROWS)),
    "semicolons": table(delimiter=";"),
    "all quoted, CRLF": table(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "byte-order mark": table().encode("utf-8-sig"),
    "UTF-16": table().encode("utf-16"),
    "Hugging Face": table([HUB, *ROWS]),
    "upper case": table([[name.upper() for name in HEADER], *ROWS]),
    "reversed": table([row[::-1] for row in (HEADER, *ROWS)]),
    "no id": table([row[1:] for row in (HEADER, *ROWS)]),
    "title and blanks": table([["Stories, 2016"], [], HEADER, [""] * 8, ROWS[0], [], ROWS[1]]),
    "float answers": table([HEADER, *([*row[:7], row[7] + ".0"] for row in ROWS)]),
}


@pytest.mark.parametrize("form", CLOZE_FORMS)
def test_every_form_of_a_cloze_file_gives_the_same_stories(file, form):
    stories = read_cloze(file(CLOZE_FORMS[form]), labelled=True)
    assert [[*story.parts, str(story.label)] for story in stories] == [row[1:] for row in ROWS]


def test_any_sentence_survives_any_dialect(file):
    rng = random.Random(0)
    for _ in range(200):
        cells = ["".join(rng.choices("a,;\"'|é", k=rng.randint(1, 6))) for _ in range(6)]
        dialect = {"delimiter": rng.choice(",;\t|"), "quoting": rng.choice([0, csv.QUOTE_ALL])}
        [story] = read_cloze(file(table([HEADER, ["x", *cells, "1"]], **dialect)))
        assert story.parts == cells


def test_answers_are_needed_only_to_train(file):
    path = file(table([row[:7] for row in (HEADER, *ROWS)]))
    assert [story.label for story in read_cloze(path)] == [None, None]
    with pytest.raises(UserError, match="line 1: no column AnswerRightEnding"):
        read_cloze(path, labelled=True)


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (table([HEADER, ROWS[0], [*ROWS[1][:7], "0"]]), "line 3: AnswerRightEnding must be 1 or 2"),
        (table([HEADER, ROWS[0][:5]]), "line 2: 5 cells"),
        (table([HEADER, [*ROWS[0], "more"]]), "line 2: 9 cells"),
        (table([HEADER, ["a", "", *ROWS[0][2:]]]), "line 2: InputSentence1 is empty"),
        (table() + 'c,"open,b,c,d,e,f,1\n', "line 4: the quotes"),
        (table([[*HEADER, HUB[1]], *ROWS]), "two columns are InputSentence1"),
        (table([HEADER, ROWS[1][:3] + ROWS[1][4:]]), "line 2: 7 cells"),
        (table([HEADER]) + 'a,"A,B,C,D,E,F,1\nb,A",B,C,D,E,F,2', "line 2: .*swallows"),
        (table([[",".join(row)] for row in (HEADER, *ROWS)]), "share one pair of quotes"),
        (table(delimiter="\t") + "\t".join(ROWS[0]), "line 2: quotes are doubled"),
        (table(ROWS), "header lacks InputSentence1"),
        (table([HEADER]), "no stories"),
        ("", "header lacks"),
        (b"PK\3\4\0\x81\x8d", "not text"),
    ],
    ids=range(14),
)
def test_a_broken_cloze_file_is_refused_with_its_line(file, contents, complaint):
    with pytest.raises(UserError, match=complaint):
        read_cloze(file(contents))


def test_the_size_limit(file, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CLOZE_BYTES", 100)
    with pytest.raises(UserError, match="over 100 bytes"):
        read_cloze(file(table()))


def test_the_official_files(data_file):
    for name in ("val", "test"):
        path = data_file(f"cloze/cloze_test_{name}__spring2016.csv")
        with path.open(newline="") as stream:
            expected = [(row[0], int(row[7])) for row in list(csv.reader(stream))[1:]]
        assert [(story.name, story.label) for story in read_cloze(path)] == expected
    questions = read_babi(data_file("babi/qa1_single-supporting-fact_test.txt"))
    assert len(questions) == 1000
    assert all(each.label in each.chunks[each.rationale[0]] for each in questions)


@pytest.mark.parametrize(
    "text",
    [BABI, BABI.replace("\t", "  "), "\ufeff" + BABI.replace("\n", "\r\n\r\n")],
    ids=range(3),
)
def test_babi_questions_see_earlier_sentences_but_no_earlier_question(file, text):
    first, second = read_babi(file(text))
    assert (first.question, first.label, first.rationale) == ("Where is Bo?", "home", (1,))
    assert (second.chunks, second.rationale) == (("Ann left.", "Bo ran home.", "Bo hid."), (1, 2))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("2 Bo ran", "7 Bo ran", "line 2: the number must be 1"),
        ("4 Bo", "Bo", "line 4: a line must be its number"),
        ("4 2", "3", "line 5: the supporting fact '3'"),
        ("home\t2", "\t2", "line 3: the question has no answer"),
        ("\thome\t2", "", "line 3: the question has no answer"),
    ],
)
def test_a_broken_babi_file_is_refused_with_its_line(file, old, new, complaint):
    with pytest.raises(UserError, match=complaint):
        read_babi(file(BABI.replace(old, new)), labelled=True)


def test_records_as_lines_as_a_list_and_as_text(file):
    records = [{"chunks": ["It rained.", "We hid!"], "label": "wet", "rationale": [0], "by": "me"}]
    expected = [Example(["It rained.", "We hid!"], "wet", rationale=[0])]
    as_text = {"text": "It rained. We hid!", "label": "wet", "rationale": [0]}
    for text in (json.dumps(records[0]), json.dumps(records, indent=2), json.dumps(as_text)):
        assert fingerprint(read_records(file(text))) == fingerprint(expected)
    assert fingerprint([Example(["It rained.", "We hid!"], "dry")]) != fingerprint(expected)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"chunks": ["a"]', "not a JSON object"),
        ('{"chunks": ["a"]}', 'no "label"'),
        ('{"chunks": ["a"], "Labels": 1}', "must be spelt 'label'"),
        ('{"chunks": ["a"], "label": 1, "label": 2}', "given twice"),
        ('{"chunks": ["a"], "label": NaN}', "a word or a finite number, got nan"),
        ('{"chunks": ["a"], "label": 1, "rationale": [1]}', "from 0 to 0"),
        ('{"chunks": ["a"], "label": 2, "choices": ["x", "y"]}', "one of 0, 1"),
        ('{"inputs": [[1, 2], [3]], "label": 1}', "differ in length"),
        ('{"chunks": ["a", "b"], "label": 1, "rationale": [0, 0, 1]}', "number once"),
        ('{"inputs": [[NaN]], "label": 1}', "holds nan, which is not finite"),
        ('{"inputs": [[1], [2]], "chunks": [1, 0], "label": 1}', "in order from 0"),
    ],
)
def test_a_broken_record_is_refused_with_its_line(file, line, complaint):
    with pytest.raises(UserError, match=f"line 2: .*{complaint}"):
        read_records(file('{"text": "fine", "label": 0}\n' + line), labelled=True)


def test_labels_and_rationales_keep_their_meaning():
    assert str(Example(["a"], False, choices=["no", "yes"]).label) == "0"
    [padded] = from_arrays(np.ones((1, 4, 1)), mask=[[0, 0, 1, 1]], rationales=[[0, 0, 1, 0]])
    assert padded.rationale == (0,)
    with pytest.raises(UserError, match="example 1 has no label"):
        as_examples({"inputs": np.ones((2, 1, 1)), "labels": [0, None]}, "records", labelled=True)
    assert split_words("It\u2019s हिन्दी.") == ["It's", "हिन्दी", "."]


def test_arrays_lose_their_padding_and_nothing_is_unpickled(tmp_path):
    inputs = np.arange(12.0).reshape(2, 3, 2)
    inputs[1, 2] = np.nan
    arrays = {"inputs": inputs, "labels": ["x", "y"], "chunks": [0, 0, 1]}
    arrays |= {"mask": [[1, 1, 1], [1, 1, 0]], "rationales": [[0, 1], [1, 0]]}
    np.savez(tmp_path / "good.npz", **arrays)
    for first, second in (from_arrays(**arrays), read_records(tmp_path / "good.npz")):
        assert [chunk.tolist() for chunk in first.chunks] == [[[0, 1], [2, 3]], [[4, 5]]]
        assert (len(second.chunks), second.label, first.rationale) == (1, "y", (1,))
    np.savez(tmp_path / "pickled.npz", inputs=np.array([{}]))
    with pytest.raises(UserError, match="numbers and strings"):
        read_records(tmp_path / "pickled.npz")


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Lee came at 5 p.m. on Monday.",
        "The wait was 300 ms.|It felt slow.|Ms. Roe is on Main St.|The shop is shut.",
        "He left at 5 p.m.|Then it rained.|we hid.|So did I.|Mary did not.",
        "J. K. Rowling met Mrs. Smith, e.g. in the U.S. on Jan. 5.|It cost $3.50!|No.|Really?",
        '"Stop!" she said.|"Why?"|We took plan B.|It was no. 1, etc. and so on.',
    ],
)
def test_an_abbreviation_ends_no_sentence(file, marked):
    [example] = read_records(file(json.dumps({"text": marked.replace("|", " ")})))
    assert example.chunks == tuple(marked.split("|"))


def test_labels_of_steps_are_not_taken_for_labels_of_chunks():
    with pytest.raises(UserError, match="one for each chunk"):
        from_arrays(np.ones((2, 4, 1)), np.ones((2, 4)), chunks=[0, 0, 1, 1])


def test_spellings_of_a_label_are_one_class():
    examples = [Example(["a"], label) for label in ("Wet", "wet", " wet. ", "wet", 1, "1")]
    vectoriser = Vectoriser.fit(examples, "random")
    assert vectoriser.classes == (1, "wet")
    assert vectoriser.encode(examples)[0].labels.tolist() == [1, 1, 1, 1, 0, 0]
    assert Example(["a"], "YES ", choices={"no": "b", "yes": "c"}).label == "yes"


MISSING = ("NA", "#N/A", "nan", "NULL", "#DIV/0!")
OWN = [["It rained, Dr. Lee said. We hid.", "wet"], ["Sun.", "dry"]]


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.csv", table([["text", "label"], *OWN])),
        ("a.TSV", table([["Sentiment", "Review"], *(row[::-1] for row in OWN)], delimiter="\t")),
        ("a.csv", table([["Text, 2026"], [], ["Text", "Label"], *OWN], delimiter=";")),
        ("a.csv", table([["", "text", "label", "score"], *([0, *row, 1] for row in OWN)])),
        ("a.csv.gz", gzip.compress(table([["text", "label"], *OWN]).encode("utf-16"))),
        (
            "a.jsonl.gz",
            gzip.compress(json.dumps([{"text": t, "label": y} for t, y in OWN]).encode()),
        ),
    ],
    ids=range(6),
)
def test_every_form_of_a_table_of_texts(file, name, contents):
    examples = as_examples(file(contents, name), "records", labelled=True)
    assert [(*each.chunks, each.label) for each in examples] == [
        ("It rained, Dr. Lee said.", "We hid.", "wet"),
        ("Sun.", "dry"),
    ]


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ("tweet,mood\na,b\n", "no column 'text'; it begins 'tweet,mood'"),
        ("text,label\nWell, no,b\n", "line 2: 3 cells"),
        ("text,label\na,b\nc,\n", "line 3: the label is empty"),
        ("text;label\na;1,250\n", "line 2: the label '1,250' may be"),
        ('text,label\na,"1,4"\nb,2\nc,3\n', "line 2: the label '1,4' may be"),
        ("text;label\na;1,5\nb;2.5\n", "line 2: the label '1,5' may be"),
        ("text,label\na,50%\nb,0.7\n", "line 3: the label '0.7' has another unit"),
        *((f"text,label\na,b\nc,{no}\n", "line 3: the label is empty") for no in MISSING),
        ('text\tlabel\n"It rained.\twet\nIt cleared."\tdry\n', "line 2: .*swallows"),
        ("id,category,review,rating\n1,books,Good.,5\n", "category and rating .*rename"),
        ("text,label\na,1.5\nb,2\nTotal,3.5\n", "line 4: the last row seems to sum up"),
        ("review,comment,label\nGood.,Seen,5\n", "review and comment .*rename"),
        ("text,label,rationale\nA. B.,b,It is obvious\n", "line 2: the rationale"),
        (gzip.compress(b"text,label\na,b\n")[:-9], "cut short"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_broken_table_is_refused(file, contents, complaint):
    with pytest.raises(UserError, match=complaint):
        read_records(file(contents, "a.csv"), labelled=True)


def test_numbers_are_classes_only_if_they_are_few_and_whole(file):
    def labelled(*labels):
        return read_records(file(table([["text", "label"], *(["a", y] for y in labels)]), "a.csv"))

    assert [each.label for each in labelled("2.5", "-1", "3.0", "007")] == [2.5, -1, 3, "007"]
    assert [each.label for each in labelled("None", "1st", "NA")] == ["None", "1st", None]
    for labels in [("1.5 kg", "2 kg", "0.25 kg"), (0, 1, "about 1"), (0, 1, "inf")]:
        with pytest.raises(UserError, match="looks like an amount; write plain numbers"):
            are_numbers(labelled(*labels))
    assert not are_numbers(labelled("1 star", "2 stars", "3 stars"))
    assert not are_numbers(labelled(*(f"C{n}" for n in range(60))))
    assert are_numbers(labelled(0.5, 1, 2)) and not are_numbers(labelled(*range(10)))
    with pytest.raises(UserError, match="60 whole numbers, from 0 to 59; give --target"):
        are_numbers(labelled(*range(60)))
    with pytest.raises(UserError, match="line 5: the label 'lots' is no number"):
        Vectoriser.fit(labelled(0.5, 1, 2, "lots"), "random", regresses=True)


@pytest.mark.parametrize(
    "cells",
    [
        "1,000.50|-2.25|3",
        "1.000,50|-2,25|3",
        "1\u202f000,5 €|\u22122,25 €|3 €",
        "$1,000.50|-$2.25|$3.00",
        "1000.5%|-2.25%|3%",
        "1'000.50|-2.25|3e0",
    ],
)
def test_amounts_are_numbers(file, cells):
    rows = [["text", "label"], *(["a", cell] for cell in cells.split("|"))]
    assert [each.label for each in read_records(file(table(rows), "a.csv"))] == [1000.5, -2.25, 3]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Il a été créé à côté, déjà gelé.", "cp1252"), ("Schöne Grüße.", "mac_roman")],
)
def test_a_code_page_is_never_guessed(file, text, encoding):
    stories = table([HEADER, ["x", text, *"bcdef", "1"]])
    for read, name, contents in [
        (read_records, "a.csv", table([["text"], [text]])),
        (read_records, "a.jsonl", json.dumps({"text": text}, ensure_ascii=False)),
        (read_cloze, "a.csv", stories),
        (read_babi, "a.txt", f"1 {text}\n2 Who?"),
    ]:
        path = file(contents.encode(encoding), name)
        with pytest.raises(UserError, match=r"not text in the encoding UTF-8.*--encoding"):
            read(path)
        assert read(path, encoding=encoding)[0].chunks[0] == text


def test_a_stray_byte_garbles_nothing(file):
    with pytest.raises(UserError, match="--encoding"):
        read_records(file("text\nThe café.\n".encode() + b"It\x92s bad.\n", "a.csv"))


@pytest.mark.parametrize("cell", ["0 2", "0,2", "[2, 0]", "0.0; 2.0", "It rained. We hid."])
def test_a_table_has_rationales(file, cell):
    rows = [["text", "Rationale"], ["It rained. So what? We hid.", cell], ["Sun.", ""]]
    assert [each.rationale for each in read_records(file(table(rows), "a.csv"))] == [(0, 2), None]


def test_no_sequence_is_in_both_dev_and_training(file):
    rng = np.random.default_rng(0)
    by_step = from_arrays(rng.integers(3, size=(40, 9)), rng.integers(2, size=(40, 9)))
    told = [Example([f"s{n}", *"abc"[:k]], 0, f"q{k}") for k in (2, 0, 2, 3) for n in range(40)]
    for examples, owners in [
        (by_step, np.repeat(range(40), 9)),
        (read_babi(file(BABI * 40)), np.repeat(range(40), 2)),
        (told, np.tile(range(40), 4)),
    ]:
        lengths = np.array([len(each.chunks) for each in examples])
        split = Split(lengths, FitConfig(), sequences_of(examples))
        for seed in range(3):
            trained = np.hstack([each[0] for each, *_ in split.batches([seed], 0)])
            held = set(owners[split.dev(seed)])
            assert len(held) >= 4 and set(owners[trained]) == set(range(40)) - held
    assert len(set(sequences_of([Example(["a"], 0), Example(["b"], 1)] * 20))) == 40
    with pytest.raises(UserError, match="1 sequence, too few"):
        Split(np.arange(1, 10), FitConfig(), sequences_of(by_step[:9]))


def test_token_ids_with_a_label_for_each_step(file):
    by_arrays = from_arrays([[7, 12, 7, -1]], [[0, np.nan, 1, 0]], mask=[[1, 1, 1, 0]])
    by_lines = read_records(file('{"inputs": [7, 12, 7], "labels": [0, null, 1]}'), labelled=True)
    for examples in (by_arrays, by_lines):
        assert [(each.chunks, each.question, each.label) for each in examples] == [
            (("7",), "7", 0),
            (("7", "12", "7"), "7", 1),
        ]


def test_a_babi_folder_gives_its_tasks_in_order(tmp_path):
    (folder := tmp_path / "en-10k").mkdir()
    for name in ("qa10_b_train", "qa2_a_train", "qa2_a_test"):
        (folder / f"{name}.txt").write_text(BABI.replace("\tBo\t", "\tBo,Ann\t"))
    examples = read_babi(tmp_path, split="train")
    assert [each.group for each in examples] == ["qa2", "qa2", "qa10", "qa10"]
    assert [each.label for each in read_babi(folder)] == ["home", "Bo,Ann"]
