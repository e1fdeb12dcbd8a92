"""A tiny folder of each kind that users store, and how to make and open it.

Everything works in the current folder. `python tests/folders/kinds.py NAME` adds an archive to
tests/fixtures. Those that are there were written by earlier releases, so never replace one.
"""

import contextlib
import dataclasses
import json
import re
import string
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import hexjax
import hexjax.cli
import memjax
import memjax.cli
from hexjax import language, study

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


class Kind(NamedTuple):
    command: str
    """It ends in the flag of its budget, if it has one."""
    results: Callable
    """Opens the folder `run`, and gives words and numbers that depend on all of it."""
    prepare: Callable = lambda: None
    """Writes the command's inputs."""
    budget: int = 0


def run(command):
    package, *arguments = command.split()
    return {"hexjax": hexjax.cli, "memjax": memjax.cli}[package].main(arguments)


def _play():
    config = hexjax.EvaluateConfig(
        1, "training", max_commands=4, explainer="attention", mask_dropout=False
    )
    (episode,) = hexjax.evaluate("run", config).trajectories()
    return [
        [step["command"], step["value"], *(reason["weight"] for reason in step["explanation"])]
        for step in episode["steps"]
    ]


def _save_model(module, tokenizer, config):
    ids = [np.zeros(1, np.int32)] * (1 if config["model_type"] == "gpt2" else 2)
    params = module.init(jax.random.key(0), *ids)
    language.Pretrained("", module, params, tokenizer, config).save("base")


def _prepare_qa():
    from transformers import BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "what", "lamp", "mud"]
    config = {"model_type": "bert", "vocab_size": 8, "max_position_embeddings": 32}
    config |= {"hidden_size": 4, "intermediate_size": 4}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1}
    sizes = language.Architecture(8, 32, 4, 4, layers=1, heads=1, segments=2)
    tokenizer = BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)})
    _save_model(language.Encoder(sizes), tokenizer, config)
    passages = [("mud " * n + "lamp", ((4 * n, 4 * n + 4),)) for n in range(5)]
    language.write_squad("data.json", [language.Question("what", *each) for each in passages])


def _prepare_actions():
    from transformers import GPT2Tokenizer

    pieces = ["<|endoftext|>", "Ġ", "Ċ", *string.ascii_lowercase]  # Ġ is " ", and Ċ "\n"
    config = {"model_type": "gpt2", "vocab_size": len(pieces), "n_positions": 32, "n_embd": 4}
    config |= {"n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    sizes = language.Architecture(len(pieces), 32, 4, 16, layers=1, heads=1, norms_first=True)
    tokenizer = GPT2Tokenizer(vocab={piece: n for n, piece in enumerate(pieces)}, merges=[])
    _save_model(language.GPT2(sizes), tokenizer, config)
    lines = (f"[CLS] x [SEP] y [SEP] {seen} [SEP] up [SEP]\n" for seen in "abcde")
    Path("data.txt").write_text("".join(lines))


def _answer():
    return [list(answer) for answer in language.Reader("run")([("what", "mud lamp mud")])[0]]


def _score_commands():
    return language.ActionModel("run").score([("x", "y", "a")], [["up", "dig"]])[0].tolist()


def _value_a_maze():
    agent, params = memjax.load_tmaze("run")
    return jax.jit(agent.network.apply)(params, jax.numpy.eye(8)[:3])[0].tolist()


def _prepare_stories():
    lines = (
        {"chunks": ["Time passed ." + " Yes" * (n % 3), f"It was {sky} ."], "label": sky}
        for n in range(6)
        for sky in ("wet", "dry")
    )
    Path("data.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def _classify():
    (why,) = memjax.load("run").explain([memjax.Example(["It was wet .", "Nobody came ."])])
    return [why.prediction, *why.probabilities.values(), *why.relevance.tolist()]


def _read_sweep():
    (done,) = hexjax.Results.read("run/results.json").runs
    return [done.game, done.config.agent, done.state, done.env_steps, done.mean_score]


def _prepare_explained_run():
    assert run(f"{_train('embedding')} --out agent --steps 8") == 0
    assert run("hexjax evaluate agent --episodes 1 --max-commands 6") == 0
    assert run("hexjax explain agent --faithfulness-steps 0") == 0


def _analyse():
    sheet = min(Path("run/forms").glob("*.csv"))
    rows = (f"{sheet.stem},{item},p,A,B,A," for item in (1, 2))
    Path("answers.csv").write_text("\n".join([sheet.read_text().split()[0], *rows]))
    return [list(dataclasses.astuple(e)) for e in study.analyse("run", "answers.csv").estimates]


_SIZES = "embedding-size=4 hidden-size=4 node-size=4 graph-size=4 max-tokens=64 max-triples=32"
_SETTINGS = ["environments=2", "window=4", "model.max-pieces=128"]
_SETTINGS += [f"model.{size}" for size in _SIZES.split()]


def _train(*unread):
    flags = (f"--{each}" for each in _SETTINGS if not any(name in each for name in unread))
    return f"hexjax train belfry --workers 1 {' '.join(flags)}"


_TUNE = "--model base --out run --batch-size 2 --max-length 32 --learning-rate 0.1 --steps"
_DNC = "--out run --hidden-size 4 --cells 12 --word-size 4 --batch-size 4"
TRAINING = {
    "hex-rl": Kind(f"{_train('embedding')} --out run --steps", _play, budget=16),
    "drrn": Kind(
        f"{_train('node', 'triples')} --out run --agent drrn --q.batch-size 2 "
        "--model.max-actions 8 --steps",
        _play,
        budget=16,
    ),
    "explorer": Kind(
        f"{_train('environments', 'window')} --out run --agent explorer --memory dnc "
        "--model.max-actions 8 --explorer.rehearsals 1 "
        "--explorer.batch-size 2 --explorer.updates 1 --steps",
        _play,
        budget=400,
    ),
    "qa": Kind(f"hexjax finetune qa --data data.json {_TUNE}", _answer, _prepare_qa, 2),
    "actions": Kind(
        f"hexjax finetune actions --data data.txt {_TUNE}", _score_commands, _prepare_actions, 2
    ),
    "tmaze": Kind(
        f"memjax tmaze {_DNC} --corridor 2 --max-steps 4 --test-episodes 5 --input-columns 1 "
        "--replay-episodes 8 --random-episodes 4 --episodes",
        _value_a_maze,
        budget=100,
    ),
    "classifier": Kind(
        f"memjax train --train data.jsonl --test data.jsonl --vectors random {_DNC} --epochs",
        _classify,
        _prepare_stories,
        2,
    ),
}
SECOND_FORMAT = {f"{name}-2": TRAINING[name] for name in ("hex-rl", "drrn", "explorer")}
KINDS = TRAINING | {
    "sweep": Kind(
        "hexjax sweep --out run --games belfry --agents lstm-a2c --seeds 1 --steps 8 "
        f"--settings {' '.join(_SETTINGS)}",
        _read_sweep,
    ),
    "study": Kind("hexjax study export agent --out run", _analyse, _prepare_explained_run),
}


def unpack(name, folder):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def reseal(folder):
    """Makes the checksums fit the files."""
    for path in folder.glob("**/checkpoints/*/manifest.json"):
        manifest = json.loads(path.read_text())
        for name in manifest["checksums"]:
            manifest["checksums"][name] = zlib.crc32((path.parent / name).read_bytes())
        path.write_text(json.dumps(manifest))


def _without_paths(folder):
    """Takes the names of this machine's folders out of what was recorded."""
    for file in (*folder.rglob("*.json"), *folder.rglob("commit_success.txt")):
        text = re.sub(r'"/[^"]*/belfry\.z5"', '"belfry"', file.read_text())
        file.write_text(re.sub(r'/[^"\s]*/(?=(?:run|base|agent|data)\b)', "", text))
    reseal(folder)


def _store(name):
    def anonymous(member):
        is_kept = not member.name.endswith(("report.html", "logs", "agent", ".lock", ".pdf"))
        return member.replace(uname="", gname="", deep=False) if is_kept else None

    kind = KINDS[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        kind.prepare()
        assert run(f"{kind.command} {kind.budget or ''}") == 0
        Path("results.json").write_text(json.dumps(kind.results()))
        _without_paths(Path("run"))
        with tarfile.open(FIXTURES / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(".", filter=anonymous)


if __name__ == "__main__":
    _store(sys.argv[1])
