"""Templates, commands as people type them, and those that never reach the emulator."""

import functools
import importlib.resources
import json
import re
import unicodedata
from collections.abc import Sequence

SLOT = "OBJ"
WORD = re.compile(r"[^\W\dA-Z_][^\WA-Z_]*(?:['-][^\WA-Z_]+)*")
MAX_COMMAND_LENGTH = 198  # the emulator's input buffer
DIRECTIONS = {
    "n": "north",
    "s": "south",
    "e": "east",
    "w": "west",
    "ne": "northeast",
    "nw": "northwest",
    "se": "southeast",
    "sw": "southwest",
    "u": "up",
    "d": "down",
}
_SHORT_VERBS = {"x": "examine", "l": "look", "i": "inventory", "z": "wait", "g": "again"}
# Parsers may read only six letters of a word, and take several commands on a line.
_META = re.compile(
    r"(?:^|[.,;!?\"]|\b(?:then|and|oops|o)\b)\s*"
    r"(save|(?:restor|restar|script|unscri|noscri|transc)[^\s.,;!?\"]*|recording\S*|replay|undo"
    r"|quit|q|die)(?:\s+(?:on|off|game|story))?\s*(?:$|[.,;!?\"]|\b(?:then|and)\b)"
)
_HELP = re.compile(r"(?:help|hints?|about|menu|info\w*|instructions|credits)\b", re.I)
_TYPOGRAPHY = str.maketrans("‘’‚‛′“”„‟‐‑‒–—−", "'''''\"\"\"\"------")  # noqa: RUF001
_CUT_LENGTHS = (6, 9)  # letters that a dictionary keeps, before version 4 and since
_KEPT_LENGTH = 1000  # of a command that is too long anyway


def tidy(command: str, letters: str = "") -> str:
    """With plain quotes and dashes, single spaces, and no accents but those of some `letters`."""
    if not (command.isascii() and command.isprintable()):
        typed = unicodedata.normalize("NFC", command.strip()[:_KEPT_LENGTH]).translate(_TYPOGRAPHY)
        lines = (
            "".join(c if c.lower() in letters else _plain(c) for c in typed).strip().splitlines()
        )
        return "\n".join(" ".join(line.split()) for line in lines)
    return command if command == " " else " ".join(command.split())[:_KEPT_LENGTH]  # " " is a key


def _plain(letter: str) -> str:
    unseen = ("Mn", "Cf", "Cs")  # accents, zero-width marks and halves of a character
    parts = unicodedata.normalize("NFKD", letter)
    return "".join(part for part in parts if unicodedata.category(part) not in unseen)


def without_echo(reply: str, command: str) -> str:
    """So that "I do not know the word X" is one reply, whatever X was."""
    return reply.lower().replace(command, "")


def asks_for_help(command: str) -> bool:
    return bool(_HELP.match(command))


def refusal(command: str, limit: int = MAX_COMMAND_LENGTH, is_key: bool = False) -> str | None:
    """Why the command may not be played, or None if it may. As a key, "q" is only a letter."""
    if len(command) > limit:
        return f"a command may have at most {limit} characters"
    if "\\" in command:
        return "a backslash is for the interpreter, which hangs on it"
    if not command.isprintable():
        return "a command must be one line of plain text"
    if not is_key and (meta := _META.search(command.lower())):
        return f"{meta[1]!r} acts on files or the session, not on the game's world"
    return None


def fill(template: str, words: Sequence[str]) -> str:
    """The command made of a template and a word for each of its slots."""
    for word in words:
        template = template.replace(SLOT, word, 1)
    return template


@functools.lru_cache(4096)
def direction_of(command: str) -> str | None:
    """The direction that a command such as "N" or "go north" walks in."""
    word = re.sub(r"^(?:go|walk|run|climb) +", "", command.strip().lower())
    return word if word in DIRECTIONS.values() else DIRECTIONS.get(word)


def with_whole_verb(command: str, templates: Sequence[str]) -> str:
    """With "activate" for "activa", in a game whose `templates` have been cut by its dictionary."""
    verb, space, rest = command.partition(" ")
    return _whole_verbs(tuple(templates)).get(verb, verb) + space + rest


@functools.lru_cache(16)
def _whole_verbs(templates: tuple[str, ...]) -> dict[str, str]:
    """For each cut verb, the one that people have typed most, by Jericho's counts."""
    verbs = {template.partition(" ")[0] for template in templates} - {*DIRECTIONS.values()}
    if (length := max(map(len, verbs), default=0)) not in _CUT_LENGTHS:
        return {}
    file = importlib.resources.files("jericho") / "clubfloyd_verb_counts.json"
    counts = json.loads(file.read_bytes())
    return {verb[:length]: verb for verb in sorted(counts, key=counts.get) if len(verb) >= length}


def spelled_out(command: str) -> str:
    """In lower case, with "north" for "N" or "go north" and "examine lamp" for "x lamp"."""
    verb, *rest = command.lower().split() or [""]
    return direction_of(command) or " ".join([_SHORT_VERBS.get(verb, verb), *rest])
