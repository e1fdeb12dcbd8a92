"""A run folder: its configuration, lock, metrics and summary."""

import contextlib
import dataclasses
import importlib.metadata
import json
import logging
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from runjax import hosts
from runjax.errors import UserError, reading_damage
from runjax.files import expanded, locked, read_text, read_versioned, require_empty, write_json
from runjax.names import UNNAMED, is_unnamed, require_named
from runjax.settings import Config, filled_in, flattened, from_json, given_or

FORMAT_VERSION = 3
_LIBRARIES = ("hexmem", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "jericho")
_PARTS = [
    "agent",
    "extractor",
    "algorithm_variant",
    "optimiser",
    "reward",
    "environment",
    "network",
]
_LOCK = ".lock"
_MAX_BYTES = 2**24
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Kind:
    """A kind of run folder."""

    command: str
    """The one that makes it, such as "hexjax train"."""
    implied: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """What a run whose `config.json` lacks a setting was made with. It is filled in on opening."""


class Run:
    """The files of one run. Get one from `writing` to train, or from `reading` to look.

    Of several processes that share the folder, only the leader writes.
    """

    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        self.path = path
        self.config = config
        self.metrics_path = path / "metrics.jsonl"

    def log(self, record: Mapping[str, Any]) -> None:
        """Appends a line to `metrics.jsonl`."""
        if hosts.is_leader():
            with self.metrics_path.open("a") as stream:
                stream.write(json.dumps(record) + "\n")

    def settings(self, kind: type[Config]) -> Config:
        with reading_damage(self.path / "config.json"):
            return from_json(kind, self.config)

    def metrics(self) -> list[dict[str, Any]]:
        """The whole lines of `metrics.jsonl`."""
        if not self.metrics_path.is_file():
            return []
        with reading_damage(self.metrics_path), self.metrics_path.open() as stream:
            return [dict(json.loads(line)) for line in stream if line.endswith("}\n")]

    def rewind_metrics(self, size: int) -> None:
        """Drops what was logged after a checkpoint, since a resumed run logs it again."""
        if not hosts.is_leader():
            return
        with self.metrics_path.open("a+b") as stream:
            if stream.tell() < size:
                _log.warning("%s has been cut short, so its curves have a gap", self.metrics_path)
            stream.seek(0)
            stream.truncate(stream.read(size).rfind(b"\n") + 1)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        if hosts.is_leader():
            write_json(self.path / "summary.json", summary)

    def summary(self) -> dict[str, Any]:
        """Empty if the run has not finished, or the file is damaged."""
        try:
            return dict(json.loads(read_text(self.path / "summary.json", "summary", _MAX_BYTES)))
        except (ValueError, TypeError, RecursionError):
            return {}

    def write_config(self) -> None:
        """Saves the settings that may change, such as the budget."""
        write_json(self.path / "config.json", self.config)


def library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def source_commit() -> str | None:
    """The git commit of this code, if it runs from a checkout."""
    root = Path(__file__).parent.parent
    if not ((root / ".git").exists() and shutil.which("git")):
        return None

    def git(*words: str) -> str:
        ended = subprocess.run(["git", *words], cwd=root, capture_output=True, text=True)
        return ended.stdout.strip()

    # An experiment's own results and tables change no code.
    changes = git("diff", "--name-only", "HEAD", "--", ":!docs", ":!experiments/results")
    return git("describe", "--always") + "-dirty" * bool(changes) or None


def reading(path: str | Path, kind: Kind | str) -> Run:
    """Opens an existing run. A command's name stands for a kind that implies nothing."""
    kind = Kind(kind) if isinstance(kind, str) else kind
    path = expanded(path).resolve()
    file = path / "config.json"
    if not file.is_file():
        raise UserError(f"{path} has no config.json; give the --out folder of `{kind.command}`")

    def parse(saved: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        config = filled_in(saved, json.loads(json.dumps(kind.implied)))
        return config["kind"], _without_guessed_names(config)

    made_by, config = read_versioned(file, "run's configuration", _MAX_BYTES, FORMAT_VERSION, parse)
    if made_by != kind.command:
        raise UserError(
            f"{path} holds a run of `{made_by}`, not `{kind.command}`; use another folder"
        )
    return Run(path, config)


def _without_guessed_names(config: dict[str, Any]) -> dict[str, Any]:
    """Before version 3, a part with no importable name was named from what it seemed to hold."""
    if config["format_version"] >= 3:
        return config
    guessed = (key for key in _PARTS if re.search(r"[(<]", str(config.get(key))))
    return config | {key: UNNAMED + config[key] for key in guessed}


def existing(path: str | Path, kind: Kind | str) -> Run | None:
    """As `reading`, but None if no run has begun at `path`."""
    return reading(path, kind) if (expanded(path) / "config.json").is_file() else None


def settings_for(
    path: str | Path, kind: Kind | str, given: Config | None, default: Config
) -> Config:
    """The settings `given`, as they are; if none are, those of any run at `path`."""
    run = existing(path, kind) if given is None else None
    return run.settings(type(default)) if run else given_or(given, default)


@contextlib.contextmanager
def writing(
    path: str | Path,
    kind: Kind | str,
    settings: Mapping[str, Any],
    may_change: Collection[str] = (),
) -> Iterator[Run]:
    """Creates or reopens a run, and holds its lock.

    Args:
        path: the folder. One that holds anything but a run of this kind is refused.
        settings: saved in `config.json`; those of an existing run must be equal.
        may_change: dotted names of the settings that may differ, such as the budget. The new
            values are saved with the next checkpoint.
    """
    path = expanded(path).resolve()
    made_by = kind if isinstance(kind, str) else kind.command
    config = {"format_version": FORMAT_VERSION, "kind": made_by, "versions": library_versions()}
    config |= json.loads(json.dumps(settings))
    with contextlib.ExitStack() as held:
        refusal = None
        if hosts.is_leader():
            try:
                _refuse_other_contents(path, kind, config, may_change)
                path.mkdir(parents=True, exist_ok=True)
                in_use = f"another process is using {path}; wait, or use another --out"
                held.enter_context(locked(path / _LOCK, in_use))
                _refuse_other_contents(path, kind, config, may_change)  # one may have begun since
                if not (path / "config.json").exists():
                    write_json(path / "config.json", config)
            except UserError as error:
                refusal = str(error)
        if refusal := hosts.gather(refusal)[0]:
            raise UserError(refusal)
        yield Run(path, config)


def _refuse_other_contents(
    path: Path, kind: Kind | str, config: dict[str, Any], may_change: Collection[str]
) -> None:
    for entry in (path / name for name in ("metrics.jsonl", "checkpoints", _LOCK)):
        if entry.is_symlink():  # training would write through it
            raise UserError(f"{entry} is a link; put what it points to in its place")
    if not (path / "config.json").exists():
        require_empty(path)
        return
    saved, wanted = flattened(reading(path, kind).config), flattened(config)
    for name in wanted.keys() - may_change if any(path.glob("checkpoints/[0-9]*")) else ():
        require_named(name.removesuffix("_variant"), wanted[name], f"resume {path}")
    changes = [
        f"{name} is {saved.get(name)!r} there, not {value!r}"
        for name, value in wanted.items()
        if saved.get(name) != value
        and name not in may_change
        and not (value and is_unnamed(saved.get(name)))  # its user now says what it was
        and not name.startswith(("versions.", "format_version"))
    ]
    if changes:
        raise UserError(
            f"{path} holds a run with other settings ({'; '.join(changes)}); "
            "give the run's own, or use another --out"
        )
