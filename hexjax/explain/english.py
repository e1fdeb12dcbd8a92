"""The graph's triples and lower-case names as they stand in a sentence."""

import re
import textwrap
from collections.abc import Sequence

from hexjax.games.commands import DIRECTIONS
from hexjax.knowledge.facts import PLAYER, Triple

_QUOTE_LENGTH = 110
_DETERMINED = re.compile(r"(?:the|an?|some|your|my|his|her|their) ")
_PREPOSITIONAL = re.compile(
    rf"(?:(?:{'|'.join(DIRECTIONS.values())}) of|behind|below|above|under|inside|outside|in|on|at"
    r"|up|down|by|near|beside|among) "
)


def sentence(triple: Triple) -> str:
    """The paper's templates (appendix A.2), with the player speaking as "I"."""
    subject, relation, object_ = triple
    if relation == "have":
        return f"I have {object_}."
    if relation == "needs":
        return f"{subject.capitalize()} needs {object_}."
    link = {"is": "", "in": "in ", "on": "on ", "up": "up from ", "down": "down from "}
    opening = "I am" if subject == PLAYER else f"{subject.capitalize()} is"
    return f"{opening} {link.get(relation, f'in the {relation} of ')}{object_}."


def the(name: str) -> str:
    """The name after its article, unless it has one."""
    return name if _DETERMINED.match(name) else f"the {name}"


def is_or_are(name: str) -> str:
    head = name.partition(" of ")[0]
    return "are" if re.search(r"(?<![sui'])s$", head) else "is"


def place(room: str, preposition: str = "in") -> str:
    """Such as "in the kitchen", or "west of house" for a title that says where it is."""
    if not _PREPOSITIONAL.match(room):
        return f"{preposition} {the(room)}"
    return f'{preposition} "{room}"' if preposition in ("to", "from") else room


def listed(parts: Sequence[str], conjunction: str = " and ") -> str:
    """Such as "a, b and c"."""
    return conjunction.join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def percent(share: float) -> str:
    return "<1%" if share < 0.005 else f"{share:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def quote(reply: str) -> str:
    """The beginning of something that the game said, on one line."""
    lines = [line.strip() for line in reply.split("\n") if line.strip()]
    joined = " ".join(line + "." * line[-1].isalnum() for line in lines)
    return f'"{textwrap.shorten(joined, _QUOTE_LENGTH, placeholder=" ...")}"'
