"""Supervised runs on small tasks whose deciding chunk is known."""

import csv
import dataclasses
import json
import random
import shutil

import chex
import numpy as np
import pytest

import memjax
from memjax import Example
from memjax.cli import main
from memjax.supervised import passes
from memjax.supervised.split import Split
from runjax import UserError

pytestmark = pytest.mark.slow

FILLERS = ["a bird sang", "time went by", "nothing stirred", "the clock struck"]
ENDINGS = {"rain": "we got wet", "sun": "we got warm"}
COLUMNS = [*(f"InputSentence{n}" for n in range(1, 5)), "sentence_quiz1", "sentence_quiz2"]
SIZES = "--hidden-size 16 --cells 24 --word-size 8 --read-heads 2 --batch-size 16"
FLAGS = f"{SIZES} --learning-rate 0.01 --vectors random --seeds 2 --first-seed 3".split()


def weather(count, seed):
    """One sentence of four says whether it rained."""
    rng = random.Random(seed)
    for _ in range(count):
        chunks, at, label = rng.choices(FILLERS, k=4), rng.randrange(4), rng.choice([*ENDINGS])
        chunks[at] = f"then came {label}"
        chunks[at - 1] += " ." * (seed % 2)  # or most test examples would be training examples
        yield {"chunks": chunks, "label": label, "rationale": [at]}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    files = ["--train", write_lines(folder / "train.jsonl", weather(200, 0))]
    files += ["--test", write_lines(folder / "test.jsonl", weather(40, 1))]

    def command(out, epochs, *more, flags=FLAGS):
        return main(["train", *files, f"--out={out}", f"--epochs={epochs}", *flags, *more])

    return command


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "weather"
    assert train(out, 6) == 0
    return out


@pytest.fixture(scope="module")
def model(run):
    return memjax.load(run)


@pytest.fixture(scope="module")
def tests():
    return [Example(**record) for record in weather(40, 1)]


def test_it_learns_and_finds_the_deciding_sentence(run, model, tests):
    summary = json.loads((run / "summary.json").read_text())
    assert [(row["seed"], row["test_accuracy"]) for row in summary["seeds"]] == [(3, 1), (4, 1)]
    assert model.predict(tests, seed=4) == [example.label for example in tests]
    picks, controls = summary["mean"]["picks"], summary["mean"]["controls"]
    for row in summary["seeds"]:
        # So small a model may answer one class by the other's absence, but must not hide that.
        assert max(row["by_class"][label]["verified"] for label in ENDINGS) == 1
        assert row["overall"]["wrong_but_verified"] == 0
    assert picks["random"]["supporting"] == 0.25
    assert picks["last"]["supporting"] == np.mean([each.rationale == (3,) for each in tests])
    assert controls["bypass_zeroed"] == 1 > 0.7 > controls["reads_zeroed"]
    assert 0.3 < controls["other_chunks"] < 0.7
    assert "Do they find the known rationales?" in (run / "report.html").read_text()


def test_the_measures_equal_a_loop_over_edited_examples(model, tests):
    predictions, scores = model.predict(tests), {"alone": [], "removed": [], "disagrees": []}
    for example, prediction in zip(tests, predictions, strict=True):
        same = [
            label == prediction for label in model.predict([Example([c]) for c in example.chunks])
        ]
        scores["alone"].append(same[3])
        scores["disagrees"].append(len(set(same)) > 1)
        scores["removed"].append(model.predict([Example(example.chunks[:3])]) != [prediction])
    alone, removed, disagrees = map(np.array, scores.values())
    row = model.summary["seeds"][0]
    assert 0 < row["coverage"] == disagrees.mean() < 1
    assert row["picks"]["last"]["alone"] == alone.mean()
    assert row["picks"]["last"]["alone_disagreeing"] == alone[disagrees].mean()
    assert row["picks"]["last"]["removed"] == removed.mean() > 0


def test_other_chunks_come_from_no_fixed_offset(model):
    alternating = [Example([f"then came {label}"], label) for label in [*ENDINGS] * 20]
    assert 0.3 < model.examine(alternating).controls()["other_chunks"] < 0.7
    assert model.examine(alternating[:2]).controls()["other_chunks"] == 0


def test_an_example_too_long_for_the_memory(train, tmp_path, capsys):
    long = [*weather(200, 0), {"text": "far " * 3000, "label": "sun"}]
    flags = ["--train", write_lines(tmp_path / "long.jsonl", long), "--cells=512", "--word-size=64"]
    assert train(tmp_path / "run", 1, *flags, "--no-grow-memory", "--controller=lstm") == 2
    assert "give --cells 3001" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
    split = Split(np.array([12] * 399 + [3000]), memjax.FitConfig())
    assert sorted(steps for *_, steps in split.batches([0], 0)) == [12] * 10 + [3000] * 2


def test_the_memory_grows_to_hold_a_long_example(model, caplog):
    needy = next(label for label in ENDINGS if [label] != model.predict([Example(FILLERS)]))
    [why] = model.explain([Example([*FILLERS * 3, f"then came {needy}", *FILLERS])])
    assert (why.prediction, why.relevance.argmax(), caplog.text) == (needy, 12, "")


def test_the_tests_of_a_long_example_are_not_quadratic(model, monkeypatch):
    steps, run_pass = [], passes.run_pass

    def counting(call, reader, params, data, table):
        steps.append(data.lengths.sum())
        return run_pass(call, reader, params, data, table)

    monkeypatch.setattr(passes, "run_pass", counting)
    model.examine([Example([*FILLERS * 30, "then came sun"], "sun")]).measures()
    assert sum(steps) < 40 * 121


def test_an_explanation_does_not_depend_on_the_other_examples(model, tests):
    longer = Example(["the clock struck"] * 6 + ["then came sun"])
    [alone], (beside, _) = model.explain(tests[:1]), model.explain([tests[0], longer])
    np.testing.assert_allclose(alone.relevance, beside.relevance, atol=1e-6)
    steps = np.cumsum([0, *(len(chunk.split()) for chunk in tests[0].chunks)])
    by_chunk = np.add.reduceat(alone.reads.mean(axis=0), steps[:-1])
    np.testing.assert_allclose(alone.relevance, by_chunk, atol=1e-6)


def test_the_other_explainers_find_it_too(model, tests):
    [fallback] = model.predict([Example(FILLERS)])
    needy = [example for example in tests if example.label != fallback][:4]
    by_lime = model.explain_with_lime(needy, samples=200)
    for explanation in model.explain(needy, "leave-one-out") + by_lime:
        assert (explanation.relevance.argmax(),) == explanation.example.rationale
    words = np.array(" ".join(needy[0].chunks).split())[np.argsort(-by_lime[0].words)]
    # "then came" is how the hop finds the sentence, so those words may count for as much.
    assert next(word for word in words if word not in ("then", "came")) == needy[0].label


def test_explain_takes_new_words_and_keeps_text_as_text(run, tmp_path, capsys):
    hostile = "<script>alert(1)</script> [bold]\x1b[2J \ud83d"
    file = write_lines(
        tmp_path / "mine.jsonl", [{"chunks": [hostile, "then came sun"], "id": "<b>"}]
    )
    assert main(["explain", str(run), file]) == 0
    assert "<script>alert(1)</script> [bold]?[2J" in capsys.readouterr().out
    page = (run / "explanations.html").read_text()
    assert "head 1" in page and "&lt;script&gt;" in page
    assert "<script" not in page and "<b>" not in page
    assert main(["explain", str(run), "--json"]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["prediction"] for line in lines] == [each["label"] for each in weather(40, 1)]
    assert {len(line["relevance"]) for line in lines} == {4}
    verified = [
        (line, each) for line, each in zip(lines, weather(40, 1), strict=True) if line["verified"]
    ]
    assert len(verified) > 30 and all(line["chain"] == each["rationale"] for line, each in verified)
    assert "Verified: this is enough" in (run / "explanations.html").read_text()


def test_an_extended_run_equals_an_unbroken_one(train, run, model, tmp_path):
    assert train(tmp_path, 2) == train(tmp_path, 6, flags=()) == 0
    chex.assert_trees_all_equal(dict(memjax.load(tmp_path).params), dict(model.params))
    for name in ("metrics.jsonl", "summary.json"):
        assert (tmp_path / name).read_text() == (run / name).read_text()


def test_what_was_left_open_is_the_runs_and_a_code_page_is_named_once(tmp_path, capsys):
    file, out = tmp_path / "prices.csv", tmp_path / "run"
    rows = "".join(f"Été numéro {n}.,{n}\n" for n in range(30))
    file.write_text(f"text,label\n{rows}", "cp1252")
    command = ["train", f"--train={file}", f"--test={file}", f"--out={out}", "--epochs=1"]
    command += ["--vectors=random", "--target=number", "--hops=2"]
    assert main(command) == 2 and "--encoding" in capsys.readouterr().err
    assert main([*command, "--encoding=cp1252"]) == main(["explain", str(out)]) == 0
    assert "Été numéro 3." in capsys.readouterr().out
    config = memjax.FitConfig(epochs=2, vectors="random")
    model = memjax.fit(file, file, out, config, encoding="cp1252")
    assert (model.config.epochs, model.config.target, model.config.dnc.hops) == (2, "number", 2)


def test_a_mistake_is_one_line_and_changes_nothing(train, run, tmp_path, capsys):
    out = shutil.copytree(run, tmp_path / "run")
    other = write_lines(tmp_path / "other.jsonl", weather(200, 2))
    arrays = write_lines(tmp_path / "arrays.jsonl", [{"inputs": [[1]], "label": "sun"}])
    before = {path: path.read_bytes() for path in out.glob("[!.]*.*")}
    for flags, complaint in [
        (["--train", other], "train is '200 examples with checksum"),
        (["--test", arrays], "arrays.jsonl: line 1: this example is arrays"),
        (["--test", "absent.jsonl"], "cannot read"),
        (["--vectors", "absent.bin"], "no word vectors at"),
        (["--dev-share", "0"], "dev_share"),
        (["--top", "3"], "top is 10 there"),
    ]:
        assert train(out, 6, *flags) == 2
        [line] = capsys.readouterr().err.splitlines()
        assert complaint in line
    assert before == {path: path.read_bytes() for path in out.glob("[!.]*.*")}
    assert main(["explain", str(out), "--seed=0"]) == 2
    assert main(["explain", str(out), other, f"--page={other}"]) == 2
    (out / "encoder.npz").write_bytes(b"cut")
    with pytest.raises(UserError, match="damaged"):
        memjax.load(out)


def test_the_dev_examples_are_those_that_chose_the_epoch(model):
    examples = [Example(**record) for record in weather(200, 0)]
    parts, others = model.split(examples), model.split(examples, seed=4)
    dev, train = ({each.chunks for each in parts[name]} for name in ("dev", "train"))
    assert len({*parts["dev"], *parts["train"]}) == 200 and not dev & train
    assert len(dev) == round(0.1 * len({each.chunks for each in examples}))
    assert set(parts["dev"]) != set(others["dev"])
    with pytest.raises(UserError, match="not the examples"):
        model.split(examples[1:])


def test_cloze_chooses_between_endings(tmp_path, capsys):
    rng, file = random.Random(0), tmp_path / "stories.txt"
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*COLUMNS, "AnswerRightEnding"])
        for story in weather(200, 0):
            order = rng.sample([*ENDINGS], 2)
            writer.writerow(
                [*story["chunks"], *map(ENDINGS.get, order), order.index(story["label"]) + 1]
            )
    out, flags = (
        tmp_path / "run",
        [*FLAGS, "--input-scale=1", "--input-dropout=0", "--step-dropout=0", "--seeds=1"],
    )
    assert (
        main(["cloze", f"--train={file}", f"--test={file}", f"--out={out}", "--epochs=25", *flags])
        == 0
    )
    assert "best by weights" in capsys.readouterr().out
    assert (out / "report.html").read_text().count("<svg") == 2
    assert main(["explain", str(out), "--json"]) == 0
    predictions = [json.loads(line)["prediction"] for line in capsys.readouterr().out.splitlines()]
    stories, model = memjax.read_cloze(file), memjax.load(out)
    accuracy = np.mean(
        [story.label == each for story, each in zip(stories, predictions, strict=True)]
    )
    assert accuracy > 0.9
    assert model.summary["seeds"][0]["test_accuracy"] is None  # it was tested on what it learnt

    story = stories[0]
    turned = dataclasses.replace(story, choices={1: story.choices[2], 2: story.choices[1]})
    first, second = model.explain([story, turned])
    assert first.probabilities[1] == pytest.approx(second.probabilities[2], abs=1e-5)
    np.testing.assert_allclose(first.relevance, second.relevance, atol=1e-5)
    [by_lime] = model.explain_with_lime([story], samples=50)
    memjax.write_explanations(tmp_path / "lime.html", [by_lime])
    assert len(by_lime.words) == len(" ".join(story.parts).split())


def test_the_defaults_find_the_cause_of_both_classes(tmp_path):
    train, test = ([Example(**each) for each in weather(200, seed)] for seed in (0, 1))
    model = memjax.fit(train, test, tmp_path, memjax.FitConfig(seeds=10, vectors="random"))
    for row in model.summary["seeds"]:
        assert min(row["by_class"][label]["supporting"] for label in ENDINGS) > 0.9


def test_a_model_that_has_learnt_nothing_says_so(tmp_path, capsys):
    rng = random.Random(0)
    noise = [each | {"label": rng.choice([*ENDINGS])} for each in weather(300, 0)]
    file, out = write_lines(tmp_path / "noise.jsonl", noise), tmp_path / "run"
    flags = [f"--train={file}", f"--test={file}", f"--out={out}", "--epochs=3", *FLAGS]
    assert main(["train", *flags]) == 0
    for told in (capsys.readouterr().err, (out / "report.html").read_text()):
        assert "seed 3, 4 has learnt nothing to explain" in told
    assert {each.verdict.outcome for each in memjax.load(out).explain(file)} == {"unlearnt"}


def test_the_report_fits_a_phone(run, browser):
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get((run / "report.html").as_uri())
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def two_step(rng):
    """Every answer is in every example, so a single read earns nothing."""
    people, firms, towns = (rng.sample([f"{kind}{n}" for n in range(6)], 6) for kind in "PFT")
    facts = [f"{who} is employed by {firm}." for who, firm in zip(people, firms, strict=True)]
    facts += [f"The seat of {firm} is {town}." for firm, town in zip(firms, towns, strict=True)]
    chunks = rng.sample(facts, 12)
    chain = chunks.index(facts[0]), chunks.index(facts[6])
    return Example(chunks, towns[0], f"Where does {people[0]} work?", rationale=chain), chain


def test_a_question_is_answered_by_a_chain_of_two_facts(tmp_path):
    rng = random.Random(0)
    examples, chains = zip(*(two_step(rng) for _ in range(3100)), strict=True)
    train, test = examples[100:], examples[:100]
    config = memjax.FitConfig(seeds=3, epochs=3, vectors="random", checkpoint_seconds=0)
    whole = memjax.fit(train, test, tmp_path, config, progress=False)
    for row in whole.summary["seeds"]:
        assert row["test_accuracy"] > 0.97 > 0.3 > row["controls"]["reads_zeroed"]
        assert row["overall"]["supporting_exactly"] > 0.9
    found = memjax.load(tmp_path).explain(test)
    assert np.mean([each.verdict.chain == c for each, c in zip(found, chains, strict=False)]) > 0.9
    memjax.write_explanations(tmp_path / "page.html", found)
    assert " → " in (tmp_path / "page.html").read_text()
    [by_lime] = whole.explain_with_lime(test[:1], samples=200)
    assert by_lime.relevance.argmax() in chains[0]

    # Which examples an epoch draws depends on the last one, so that must be in the checkpoint.
    shutil.rmtree(tmp_path / "checkpoints" / "3")
    metrics = (tmp_path / "metrics.jsonl").read_text()
    memjax.fit(train, test, tmp_path, config, progress=False)
    assert (tmp_path / "metrics.jsonl").read_text() == metrics


def test_a_number_is_predicted_from_token_ids(tmp_path, capsys):
    rng = np.random.default_rng(0)
    ids, at = rng.integers(10, 30, (500, 6)), rng.integers(6, size=500)
    ids[np.arange(500), at] = digits = rng.integers(10, size=500)
    for name, part in (("train", slice(50, None)), ("test", slice(50))):
        np.savez(tmp_path / name, inputs=ids[part], labels=100 + 1.5 * digits[part])
    files = [f"--{name}={tmp_path / name}.npz" for name in ("train", "test")]
    assert main(["train", *files, f"--out={tmp_path / 'run'}", "--epochs=30"]) == 0
    assert "R²" in capsys.readouterr().out
    model = memjax.load(tmp_path / "run")
    found = model.explain({"inputs": ids[:50]})
    errors = [each.prediction for each in found] - (100 + 1.5 * digits[:50])
    r2 = 1 - np.mean(errors**2) / np.var(1.5 * digits[:50])
    assert model.summary["mean"]["test_r2"] == pytest.approx(r2, abs=1e-4) and r2 > 0.95
    verified = [each.verdict.chain == (at[n],) for n, each in enumerate(found) if each.verified]
    assert len(verified) > 25 and all(verified)
    assert main(["explain", str(tmp_path / "run")]) == 0


def test_arrays_and_the_plain_lstm(tmp_path):
    inputs = np.random.default_rng(0).normal(size=(300, 3, 2))
    arrays = {"inputs": inputs, "labels": (inputs[:, 2, 0] > 0).astype(int)}
    first = {name: array[:260] for name, array in arrays.items()}
    config = memjax.FitConfig(epochs=6, model="lstm", dnc=memjax.DNCConfig(8), learning_rate=0.03)
    model = memjax.fit(first, arrays, tmp_path, config, progress=False)
    assert (model.summary["test_examples"], model.summary["repeated_examples"]) == (40, 260)
    right = np.equal(model.predict(arrays), arrays["labels"])
    assert model.summary["seeds"][0]["test_accuracy"] == right[260:].mean() > 0.9
    explanations = memjax.load(tmp_path).explain({"inputs": inputs})
    assert np.mean([each.relevance.argmax() == 2 for each in explanations]) > 0.7

    centre = first["inputs"].mean(axis=(0, 1))

    def log_odds(gain):
        scaled = (inputs[:1] - centre) * np.array([1, 1, gain])[:, None]
        [found] = model.explain({"inputs": scaled + centre}, "gradient")
        return np.log(max(found.probabilities.values()) / min(found.probabilities.values())), found

    slope = (log_odds(1.01)[0] - log_odds(0.99)[0]) / 0.02
    assert log_odds(1)[1].relevance[2] == pytest.approx(slope, rel=0.02)
    with pytest.raises(UserError, match="no memory to track"):
        model.explain(arrays, "weights")
    assert main(["explain", str(tmp_path)]) == 2
