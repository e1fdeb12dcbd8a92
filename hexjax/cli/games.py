"""`hexjax games` and `hexjax play`."""

import dataclasses
import sys
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Literal

import hexjax
from hexjax import worlds
from hexjax.cli import printing
from hexjax.games import catalogue
from hexjax.games.game import SearchMode
from hexjax.knowledge import Extractor, QAExtractor, check_game, extract_by_rules
from hexjax.language.config import DEFAULT_READER
from hexjax.opening import open_game
from runjax import UserError
from runjax.cli import Switch
from runjax.devices import prepare_process
from runjax.files import decode, read_text
from runjax.terminal import say

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_COMMANDS_BYTES = 2**24


def list_games(json: Switch = False) -> None:
    """List the games on this machine, and those that can be fetched.

    Args:
        json: Print a JSON line for each game.
    """
    for name in worlds.WORLDS:
        print(
            dumps({"name": name, "path": None, "built_in": True}) if json else f"{name:<15}built in"
        )
    for game in catalogue.list_games():
        if json:
            print(dumps({"name": game.name, "path": game.path and str(game.path)}))
        else:
            say(f"{game.name:<15}{game.path or 'not fetched'}", wrap=False)


def fetch(names: tuple[str, ...] = (), /, url: str = catalogue.SUITE_URL) -> None:
    """Download benchmark games into your cache, and check their checksums.

    Args:
        names: By default, the nine games of the paper.
        url: The folder that holds the story files.
    """
    for name in names or catalogue.PAPER_GAMES:
        print(catalogue.fetch_game(name, url))


def check(game: str, /, seconds: float = 5.0, json: Switch = False) -> None:
    """Play for a few seconds, and say how far the score, rooms, things and valid actions hold.

    Args:
        game: A story file, or a name from `hexjax games list`.
        seconds: How long to play.
        json: Print the counts as JSON.
    """
    if game in worlds.WORLDS:
        raise UserError(f"{game} is built in, so nothing of it is misread; give a story")
    checked = check_game(game, seconds)
    if json:
        print(dumps(dataclasses.asdict(checked)))
    else:
        say(str(checked))


def play(
    game: str,
    /,
    commands: Path | None = None,
    graph: Literal["rules", "qa"] = "rules",
    qa_model: str = DEFAULT_READER,
    valid_actions: SearchMode = "fast",
    seed: int | None = None,
    json: Switch = False,
) -> None:
    """Play a game yourself, and see its valid actions and knowledge graph.

    Args:
        game: A name from `hexjax games list`, a story file, or a cooking game's .json by tw-make.
        commands: A text file with a command on each line. Without it, type them.
        graph: Where the triples come from: rules, or a model that answers questions.
        qa_model: That model: a name on the hub, a folder, or a run of `hexjax finetune qa`.
        valid_actions: How to search for the commands that change the world.
        seed: A story's luck, or which game is drawn. By default, that of a story's walkthrough.
        json: Print a JSON line for the opening and for each command.
    """
    is_typed = commands is None and sys.stdin.isatty()
    listed = read_commands(commands) if commands else []
    if commands and is_json(commands, listed):
        raise UserError(f"{commands} is JSON; give a command on each line, or use `hexjax explain`")
    lines = iter(listed) if commands else _standard_input(is_typed)
    with open_game(game, valid_actions=valid_actions) as opened:
        extractor = extract_by_rules if graph == "rules" else _ask(qa_model)
        for turn in hexjax.play(opened, lines, seed=seed, extractor=extractor, skip_blanks=True):
            if json:
                print(dumps(turn.to_json()), flush=True)
            else:
                printing.print_turn(turn, echo=not is_typed)
                if turn.observation.awaits == "key":
                    say("The game waits for a key. An empty line presses Enter.")
            if is_typed and turn.observation.done:
                break


def read_commands(path: Path) -> list[str]:
    """Those after a prompt, or else all its lines. A blank one may be there to press Enter."""
    text = read_text(path, "command file", _MAX_COMMANDS_BYTES)
    lines = [line.strip() for line in text.removesuffix("\n").split("\n")]
    return [line[1:].strip() for line in lines if line.startswith(">")] or lines


def is_json(path: Path, lines: list[str]) -> bool:
    return path.suffix.lower() in JSON_SUFFIXES or "".join(lines).startswith(("{", '["', "[{"))


def _ask(model: str) -> Extractor:
    prepare_process()
    from hexjax.language.reader import Reader

    return QAExtractor(Reader(model))


def _standard_input(is_typed: bool) -> Iterator[str]:
    """A line at a time, so that a program at the other end can answer each turn."""
    while True:
        if is_typed:
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline()
        try:
            command = decode(line, "the line").strip()
        except UserError:
            command = "\N{REPLACEMENT CHARACTER}"  # refused, so that it costs only its turn
        if not line or (is_typed and command.lower() in ("q", "quit")):
            return
        yield command
