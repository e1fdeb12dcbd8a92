"""The shell of a command: flags from a function's signature, and mistakes as one line."""

import _thread
import functools
import importlib.metadata
import io
import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, TypeVar

import tyro
from tyro import _errors as mistakes  # its hook is not yet stable, so tyro is pinned
from tyro.extras import subcommand_cli_from_dict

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
    except SystemExit as stop:  # with no code, tyro has printed help
        if stop.code:
            raise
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


def _dispatch(program: str, about: str, commands: Commands, words: list[str]) -> None:
    """Only the command that is named gets a parser. After printing help, tyro exits."""
    if words == ["--version"]:
        return print(f"{program} {importlib.metadata.version('hexmem')}")
    typed = [name for name in commands if words[: len(name.split())] == name.split()]
    if not typed:  # list the commands, or those of a group such as "games"
        group = {name: each for name, each in commands.items() if name.split()[:1] == words[:1]}
        listed, rest = (group, words[1:]) if group else (dict(commands), words)
        if rest and rest[-1] not in ("-h", "--help"):
            raise UserError(f"no command {' '.join(words[:2])!r}; use one of {', '.join(listed)}")
        return subcommand_cli_from_dict(listed, prog=program, description=about, args=["--help"])
    name = max(typed, key=len)
    command, flags = commands[name], words[len(name.split()) :]
    if choose := getattr(command, "choose_defaults", None):
        parts = [part for flag in flags for part in flag.split("=", 1)]
        command = functools.partial(command, config=choose(dict(itertools.pairwise(["", *parts]))))
    with mistakes.on_parse_error(_refuse):
        markers = [tyro.conf.PositionalMetavarFromFieldName]
        tyro.cli(command, prog=f"{program} {name}", args=flags, config=markers)


def _refuse(mistake: mistakes.ParseErrorEvent) -> None:
    """One line in place of tyro's panel. Any other kind of mistake is left to tyro."""
    match mistake:
        case mistakes.UnrecognizedArgs(tokens=words):
            cause = f"there is no option {' '.join(words)}"
        case mistakes.MissingArgs(missing_arguments=missing):
            cause = f"give {' and '.join(each.arg.display_name() for each in missing)}"
        case mistakes.BadValue(argument=flag):
            cause = f"{flag.display_name()} needs a value"
        case mistakes.InvalidChoice(argument=flag, value=value, choices=choices):
            cause = f"{flag.display_name()} must be one of {', '.join(choices)}, not {value!r}"
        case mistakes.InstantiationFailure(argument=flag, message=message):
            cause = f"{flag.display_name()}: {message}" if flag else message
        case _:
            return
    cause = cause.replace("invalid literal for int() with base 10:", "give a whole number, not")
    raise UserError(f"{cause}; see `{mistake.prog} --help`")
