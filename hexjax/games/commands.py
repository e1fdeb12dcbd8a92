"""Templates, and the commands that never reach the emulator."""

import re
from collections.abc import Sequence

SLOT = "OBJ"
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


def refusal(command: str) -> str | None:
    """Why the command may not be played, or None if it may."""
    if len(command) > MAX_COMMAND_LENGTH:
        return f"a command may have at most {MAX_COMMAND_LENGTH} characters"
    if "\\" in command:
        return "a backslash is for the interpreter, which hangs on it"
    if not (command.isascii() and command.isprintable()):
        return "a command must be one line of plain ASCII"
    if meta := _META.search(command.lower()):
        return f"{meta[1]!r} acts on files or the session, not on the game's world"
    return None


def fill(template: str, words: Sequence[str]) -> str:
    """The command made of a template and a word for each of its slots."""
    for word in words:
        template = template.replace(SLOT, word, 1)
    return template


def direction_of(command: str) -> str | None:
    """The direction that a command such as "N" or "go north" walks in."""
    word = re.sub(r"^(?:go|walk|run|climb) +", "", command.strip().lower())
    return word if word in DIRECTIONS.values() else DIRECTIONS.get(word)


def spelled_out(command: str) -> str:
    """In lower case, with "north" for "N" or "go north" and "examine lamp" for "x lamp"."""
    verb, *rest = command.lower().split() or [""]
    return direction_of(command) or " ".join([_SHORT_VERBS.get(verb, verb), *rest])
