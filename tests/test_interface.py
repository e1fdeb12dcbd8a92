"""The public names, their parameters and the commands' flags: none is lost, or added by accident.

After a deliberate change, `python tests/test_interface.py` rewrites interface.txt. A line that it
loses needs its upgrade step in the changelog.
"""

import contextlib
import dataclasses
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import hexjax
import memjax

LISTING = Path(__file__).with_name("interface.txt")
MODULES = ["hexjax", "memjax", "runjax"]
MODULES += [
    f"hexjax.{name}"
    for name in [
        "games",
        "knowledge",
        "language",
        "models",
        "envs",
        "algorithms",
        "explain",
        "study",
        "worlds",
    ]
]


def commands(package):
    """Their parameters are their flags, with the fields of those that are configs."""
    cli = importlib.import_module(f"{package}.cli")
    with mock.patch.object(cli, "run_command", lambda program, about, commands, argv: commands):
        return cli.main([])


def parameters(function):
    """A function's have their place too, if they can be given by position. Fields have none."""
    if not callable(function) or not getattr(function, "__module__", "").startswith(tuple(MODULES)):
        return []
    with contextlib.suppress(ValueError):  # an exception has no signature
        listed = inspect.signature(function).parameters.values()
        own = [each for each in listed if each.name not in ("self", "parent", "name")]
        if dataclasses.is_dataclass(function) or hasattr(function, "_fields"):
            return [each.name for each in own]
        return [p.name + f":{at}" * (p.kind != p.KEYWORD_ONLY) for at, p in enumerate(own)]
    return []


def interface():
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            found[label] = [each for each in parameters(value) if not each.startswith("_")]
            if inspect.isclass(value):
                owners = [
                    base for base in value.__mro__ if base.__module__.startswith(tuple(MODULES))
                ]
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                hidden = {"parent", "name", "scope", "setup", "replace", *(f.name for f in fields)}
                for member in {m for base in owners for m in vars(base) if m[0] != "_"} - hidden:
                    found[f"{label}.{member}"] = parameters(getattr(value, member))
    for package in ("hexjax", "memjax"):
        for name, command in commands(package).items():
            found[f"{package} {name}"] = list(inspect.signature(command).parameters)
    return {(label, part) for label, parts in found.items() for part in ("", *parts)}


def listed():
    lines = (line.partition(" = ") for line in LISTING.read_text().splitlines())
    return {(label, part) for label, _, parts in lines for part in ("", *parts.split())}


def test_the_interface_is_the_listed_one():
    now, promised = interface(), listed()
    assert promised - now == set(), "a release had these"
    assert now - promised == set(), "these are new"


@pytest.mark.parametrize(
    "line", ["hexjax --version", "hexjax train --help", "memjax --version", "memjax cloze --help"]
)
def test_help_loads_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(("usage", f"{line.split()[0]} 0."))
    loaded = set(re.findall(r"\| +(\w+)$", done.stderr, re.M))
    assert "tyro" in loaded
    assert loaded.isdisjoint(["jax", "jericho", "matplotlib", "scipy", "transformers"])


def test_subpackages_load_on_first_use():
    program = "import hexjax; hexjax.study.StudyConfig; assert not hasattr(hexjax, 'studies')"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda out, config: hexjax.train("belfry", out, config),
        lambda out, config: hexjax.bench("belfry", config),
        lambda out, config: hexjax.evaluate(out, config),
        lambda out, config: hexjax.sweep(out, config),
        lambda out, config: hexjax.finetune_qa(out, config),
        lambda out, config: memjax.train_tmaze(out, config),
        lambda out, config: memjax.benchmark(config),
    ],
)
def test_a_dictionary_is_no_config(call, tmp_path):
    with pytest.raises(hexjax.UserError, match=r"give a \w+Config, not"):
        call(tmp_path, {"steps": 8})


def test_a_string_is_no_list_of_commands():
    with hexjax.Game("belfry") as game, pytest.raises(hexjax.UserError, match="list of commands"):
        next(hexjax.play(game, "north"))


if __name__ == "__main__":
    entries = {}
    for label, part in sorted(interface()):
        entries.setdefault(label, []).append(part)
    lines = (f"{label} ={' '.join(parts)}".removesuffix(" =") for label, parts in entries.items())
    LISTING.write_text("\n".join(lines) + "\n")
