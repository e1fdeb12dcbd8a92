"""The shell of a command: flags from a function's signature, and mistakes as one line."""

import _thread
import contextlib
import functools
import importlib.metadata
import inspect
import io
import itertools
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, TypeVar

import tyro

from runjax.errors import DivergedError, UserError
from runjax.files import NO_ROOM
from runjax.runs import Kind, settings_for
from runjax.terminal import printable

Commands = Mapping[str, Callable[..., None]]
Command = TypeVar("Command", bound=Callable[..., None])
Config = TypeVar("Config")
Flags = Annotated[Config, tyro.conf.arg(name="")]
"""Each field of a config is a flag, and those of a nested one are such as --model.heads."""
FlatFlags = Annotated[Config, tyro.conf.arg(name=""), tyro.conf.OmitArgPrefixes]
"""The nested fields go by their own names too."""
Switch = tyro.conf.FlagCreatePairsOff[bool]


def with_defaults(choose: Callable[[Mapping[str, str]], object]) -> Callable[[Command], Command]:
    """Has a command's `config` start from `choose(typed)`, such as a preset or a run's settings.

    `typed` maps each word to the one after it, so "--out" to the folder and "" to the first word.
    """

    def decorate(command: Command) -> Command:
        command.choose_defaults = choose  # type: ignore[attr-defined]
        return command

    return decorate


def resuming(kind: Kind, preset: object) -> Callable[[Command], Command]:
    """A flag that is not typed is as in the run at --out, or else as in `preset`."""
    return with_defaults(lambda typed: recorded(typed, kind, preset))


def recorded(typed: Mapping[str, str], kind: Kind, preset: Config) -> Config:
    return settings_for(typed["--out"], kind, None, preset) if "--out" in typed else preset


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, since a notebook or a progress bar may replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(self.format(record)), file=sys.stderr)


def run_command(program: str, about: str, commands: Commands, argv: Sequence[str] | None) -> int:
    """Runs the command that `argv` names, and returns the exit status.

    Args:
        commands: functions by name; a name may be several words ("games list"). Parameters become
            flags.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    for package in (program, "runjax"):
        log = logging.getLogger(package)
        log.handlers, log.propagate = [_ToStandardError()], False
        log.setLevel(logging.INFO)
    # Orbax raises a failed save, but also prints a traceback for each write that it abandons.
    for library in ("absl", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    sys.unraisablehook = _report_unraisable
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's text may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(program, about, commands, arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError, DivergedError) as error:
        is_full = isinstance(error, OSError) and error.errno in NO_ROOM
        mend = "; make room, and run the same command again" * is_full
        print(f"{program}: {printable(' '.join(str(error).split()))}{mend}", file=sys.stderr)
        return 1 if isinstance(error, DivergedError) else 2
    except KeyboardInterrupt:
        hint = "; the same command resumes the run" if "--out" in " ".join(arguments) else ""
        print(f"{program}: stopped{hint}", file=sys.stderr)
        return 130
    return 0


def _report_unraisable(lost: "sys.UnraisableHookArgs") -> None:
    if lost.exc_type is KeyboardInterrupt:  # it struck a callback, such as JAX's on each collection
        threading.Timer(0.05, _thread.interrupt_main).start()
    elif str(lost.exc_value) != "Event loop is closed":  # one of Orbax's abandoned writes
        sys.__unraisablehook__(lost)


def _dispatch(program: str, about: str, commands: Commands, arguments: list[str]) -> None:
    for name, command in commands.items():
        words = name.split()
        if arguments[: len(words)] == words:
            return _parse(" ".join([program, *words]), command, arguments[len(words) :])()
    if arguments == ["--version"]:
        return print(f"{program} {importlib.metadata.version('hexmem')}")
    group = {name: each for name, each in commands.items() if name.split()[:1] == arguments[:1]}
    commands, unknown = (group, arguments[1:]) if group else (commands, arguments)
    if unknown and unknown[-1] not in ("-h", "--help"):
        raise UserError(f"no command {' '.join(arguments[:2])!r}; use one of {', '.join(commands)}")
    print(f"usage: {program} COMMAND [--help]\n\n{about}\n\ncommands:")
    for name, command in commands.items():
        summary = (command.__doc__ or "").partition("\n")[0]
        print(f"  {name:<{max(map(len, commands))}}  {summary}")


def _parse(program: str, command: Callable[..., None], flags: list[str]) -> Callable[[], None]:
    @functools.wraps(command)
    def bind(*args: object, **kwargs: object) -> Callable[[], None]:
        return functools.partial(command, *args, **kwargs)

    if choose := getattr(command, "choose_defaults", None):
        words = [part for flag in flags for part in flag.split("=", 1)]
        default, signature = (
            choose(dict(itertools.pairwise(["", *words]))),
            inspect.signature(command),
        )
        parameters = [
            each.replace(default=default) if name == "config" else each
            for name, each in signature.parameters.items()
        ]
        bind.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]

    complaint, markers = io.StringIO(), [tyro.conf.PositionalMetavarFromFieldName]
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(bind, prog=program, args=flags, config=markers)
    except SystemExit as stop:
        if not stop.code:  # --help was printed
            return lambda: None
        raise UserError(f"{_unbox(complaint.getvalue())}; see `{program} --help`") from None


def _unbox(panel: str) -> str:
    """The first part of tyro's error panel, without its frame."""
    plain = re.sub(r"\x1b\[[0-9;]*m", "", panel)
    body = re.split(r"\n[│|] [─-]{3,}", plain.strip().partition("\n")[2])[0]
    line = " ".join(re.sub(r"[│╰╯─]", " ", body).split()).rstrip(".")
    return line.replace("invalid literal for int() with base 10:", "give a whole number, not")
