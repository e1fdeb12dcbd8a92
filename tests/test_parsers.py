"""Every reader of users' files: damage is read or refused, and a file past the limit is refused."""

import csv
import io
import json
import os
import random
import re
import tomllib

import numpy as np
import pytest

import memjax
from hexjax import UserError, language
from hexjax.cli.games import read_commands
from hexjax.explain import Trajectory
from hexjax.explain.records import read_episodes
from hexjax.games import find_game
from hexjax.games.description import read_description
from hexjax.games.objects import ObjectTable
from hexjax.games.story import read_story
from hexjax.study.answers import read_responses
from hexjax.study.design import Key, Row
from memjax.data.vector_files import read_vectors

BELFRY = find_game("belfry")
KEY = Key("bcd", {"bcd-A01": [Row("A", "steps", ("x", "y"), "cave", n, 0) for n in range(2)]})
STEP = {"look": "Hall", "triples": [["you", "in", "hall"]], "command": "n", "text": "", "score": 1}
STEP |= {"explanation": [{"sentence": "I am here.", "triple": STEP["triples"][0], "weight": 1.0}]}
STEP |= {"inventory": "", "value": 0.5}
EPISODE = {"emulator_seed": 1, "score": 1, "end": "limit", "opening": "", "steps": [STEP, STEP]}
ANSWER = {"question": "Who?", "answers": [{"text": "Ann", "answer_start": 0}]}
SQUAD = {"data": [{"title": "t", "paragraphs": [{"context": "Ann ran.", "qas": [ANSWER]}]}]}
CLOZE = "InputSentence1,InputSentence2,InputSentence3,InputSentence4,RandomFifthSentenceQuiz1,"
CLOZE += 'RandomFifthSentenceQuiz2,AnswerRightEnding\nA.,"B, b.",C.,D.,E.,F.,1\nG,H,I,J,K,L,2\n'
RECORDS = '{"chunks": ["A.", "B."], "label": 0, "choices": ["x", "y"], "rationale": [1]}\n'
RECORDS += '{"inputs": [[1, 2], [3, 4]], "chunks": [0, 1], "label": "b", "id": 7}\n'
INSERTS = (*(bytes([c]) for c in b"\"'\\\n\r\t ,;[]{}-09\0\xff"), b"null", b"1e999", b"[[]]", b"")


def arrays():
    stream = io.BytesIO()
    np.savez_compressed(stream, inputs=np.ones((2, 2, 1)), labels=[0, 1])
    return stream.getvalue()


def vectors(path):
    return read_vectors(path, {"a", "b"})[0]


# By file name: a reader, a sound sample, and the limit that the docs state.
READERS = {
    "commands.txt": (read_commands, "north\ntake lamp\n", 2**24),
    "game.toml": (read_description, BELFRY.with_suffix(".toml").read_text(), 2**20),
    "game.z5": (lambda path: ObjectTable.of(read_story(path)), BELFRY.read_bytes(), 2**20),
    "cloze.csv": (memjax.read_cloze, CLOZE, 2**26),
    "babi.txt": (memjax.read_babi, "1 Ann ran.\n2 Bo sat.\n3 Who ran?\tAnn\t1\n", 2**26),
    "records.jsonl": (memjax.read_records, RECORDS, 2**28),
    "arrays.npz": (memjax.read_records, arrays(), None),
    "glove.txt": (vectors, "a 1 2 3\nb 4 5 6\n", 2**35),
    "word2vec.bin": (vectors, b"2 1\na \0\0\x80?\nb \0\0\0@\n", 2**35),
    "squad.json": (language.read_squad, json.dumps(SQUAD), 2**30),
    "calm.txt": (language.read_transcript, "[CLS] a [SEP] b [SEP] c [SEP] d [SEP]\n", 2**30),
    "answers.csv": (
        lambda path: read_responses(KEY, [path]),
        'form,item,confidence,human_likeness,understandability,comment\nbcd-A01,1,A,B,A,"a, b"\n',
        2**24,
    ),
    "trajectories.jsonl": (
        lambda path: list(map(Trajectory.of, read_episodes(path))),
        json.dumps(EPISODE) + "\n",
        None,
    ),
}


def lines_of(text):
    return [line.strip() for line in text.split("\n") if line.strip()]


def objects_in(text):
    while text := text.strip():
        found, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield found


def squeezed(*texts):
    return "".join("".join(texts).split())


def check_commands(commands, text):
    assert [*filter(None, commands)] == lines_of(text)


def check_description(description, text):
    fields = tomllib.loads(text)
    assert description.max_score == fields.get("max_score", 0)
    assert description.victory == fields.get("victory", "")
    templates = {squeezed(each).lower() for each in fields.get("templates", ())}
    assert {squeezed(each).lower() for each in description.templates} == templates


def check_cloze(stories, text):
    """No story is dropped, and its cells are the file's, in their order."""
    rows = [row for row in csv.reader(io.StringIO(text)) if squeezed(*row)]
    for story, row in zip(stories, rows[len(rows) - len(stories) :], strict=True):
        assert squeezed(*story.chunks, *story.choices.values()) in squeezed(*row)
    assert "InputSentence1" in "".join(rows[-len(stories) - 1])


def check_babi(questions, text):
    asked = [line for line in lines_of(text) if "?" in line or "\t" in line.split(None, 1)[1]]
    for example, line in zip(questions, asked, strict=True):
        assert squeezed(example.question, example.label or "") in squeezed(line)
        assert all(chunk in text for chunk in example.chunks)


def check_records(examples, text):
    for example, row in zip(examples, objects_in(text), strict=True):
        if "inputs" in row:
            assert np.concatenate(example.chunks).tolist() == row["inputs"]
        else:
            assert squeezed(*example.chunks) == squeezed(*row["chunks"])


def check_vectors(found, text):
    rows = [line.split() for line in lines_of(text)]
    for word, vector in found.items():
        written = next(row[1:] for row in rows if row[0] == word)
        assert list(vector) == pytest.approx([*map(float, written)])


def check_questions(questions, text):
    passages = [each for article in json.loads(text)["data"] for each in article["paragraphs"]]
    written = [(asked["question"], each["context"]) for each in passages for asked in each["qas"]]
    assert [(each.text, each.passage) for each in questions] == written


def check_moves(moves, text):
    for (context, command), line in zip(moves, lines_of(text), strict=True):
        assert squeezed(*context, command) == squeezed(re.sub(r"\[(CLS|SEP)\]", "", line))


def check_episodes(episodes, text):
    for episode, row in zip(episodes, objects_in(text), strict=True):
        assert episode.emulator_seed == row["emulator_seed"]
        assert [step.command for step in episode.steps] == [s["command"] for s in row["steps"]]


# What a reader accepts of a text file must be what the standard library finds in it.
CHECKS = {
    "commands.txt": check_commands,
    "game.toml": check_description,
    "cloze.csv": check_cloze,
    "babi.txt": check_babi,
    "records.jsonl": check_records,
    "glove.txt": check_vectors,
    "squad.json": check_questions,
    "calm.txt": check_moves,
    "trajectories.jsonl": check_episodes,
}


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize("trials", [200, pytest.param(10_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("name", READERS)
def test_any_damage_is_read_rightly_or_refused(name, trials, tmp_path):
    (read, sample, _), path, rng = READERS[name], tmp_path / name, random.Random(name)
    path.write_bytes(sound := sample if isinstance(sample, bytes) else sample.encode())
    assert read(path)
    refused = 0
    for _ in range(trials):
        data = sound
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(min(len(data), 1500) + 1)
            data = data[:at] + rng.choice(INSERTS) + data[at + rng.randrange(5) :]
        path.write_bytes(data)
        try:
            result = read(path)
        except UserError:
            refused += 1
        else:
            if name in CHECKS:  # the only byte beyond ASCII is no UTF-8
                CHECKS[name](result, path.read_text("cp1252"))
    assert refused or name == "commands.txt"  # where any line is a command


@pytest.mark.parametrize("name", [name for name, (*_, limit) in READERS.items() if limit])
def test_a_file_past_the_limit_is_refused(name, tmp_path):
    (read, _, limit), path = READERS[name], tmp_path / name
    path.touch()
    os.truncate(path, limit + 1)  # it takes no room
    with pytest.raises(UserError, match=f"over {limit:,} bytes"):
        read(path)


@pytest.mark.parametrize("name", ["game.toml", "records.jsonl", "squad.json", "trajectories.jsonl"])
def test_endless_nesting_is_refused(name, tmp_path):
    (path := tmp_path / name).write_text("a = " * name.endswith("toml") + "[" * 100_000)
    with pytest.raises(UserError):
        READERS[name][0](path)
