"""The rule extractor: facts from the conventions that text games share."""

import functools
import re
from collections.abc import Iterator, Sequence

from hexjax.games import Observation, Thing
from hexjax.games.things import inventory_lines
from hexjax.knowledge.facts import DARKNESS, Facts
from hexjax.knowledge.textworld import is_textworld, read_textworld

_MAX_TITLE_LENGTH = 60
_DARK = re.compile(r"\bit(?:'s| is) (?:now )?pitch[ -](?:black|dark)|too dark to see", re.I)
_POSTURE = re.compile(r" \((?:\w+ing )?(?:in|on|as) .*$|, (?:in|on) (?:the|a|an|your) .*$")
_ARTICLE = re.compile(r"^(?:an?|the|some|your) ")
_NOTED = re.compile(r"providing light|being worn|\b(?:open|closed|locked|empty)\b")
_STATED = re.compile(
    r"\b(?:is|are|stands|lies|swings|slams|crashes)"
    r"(?: (?:now|already|currently|still|wide|firmly|securely|switched|turned))*"
    r" (open|closed|shut|locked|unlocked|empty|on$|off$)\b"
)
_DONE = re.compile(
    r"(?:^|, )you (?:(open|close|lock|unlock) |(?:switch|turn) [\w' -]+ (on|off)\.)"
    r"|^(open|close|lock|unlock)(?:e?d\.|ing the [\w' -]+ reveals)",
    re.M,
)
_WHEREABOUTS = re.compile(
    r"you are (?:standing )?(?:(?:in|inside|on|at) (?:an? |the )?|(?=outside ))"
    rf"(.{{1,{_MAX_TITLE_LENGTH}}}?)(?:[.,:;]| - | (?:which|that|where|with|whose) |$)"
)
_ATTRIBUTES = {"shut": "closed", "close": "closed", "lock": "locked", "unlock": "unlocked"}


def extract_by_rules(observations: Sequence[Observation]) -> list[Facts]:
    """The `Extractor` that reads `look`, `inventory`, the reply and what can be examined.

    TextWorld's prose is read by its own grammar, and a game's own `triples` are taken as they are.
    """
    return list(map(_read, observations))


def _read(seen: Observation) -> Facts:
    if seen.triples is not None:
        return Facts(triples=seen.triples)
    if is_textworld(seen):
        return read_textworld(seen.look, seen.inventory, seen.text)
    return _extract(seen.look, seen.inventory, seen.text, seen.command or "", seen.things)


@functools.lru_cache(4096)
def _extract(
    look: str, inventory: str, reply: str, command: str, things: tuple[Thing, ...]
) -> Facts:
    room, description = room_of(look)
    here = tuple(thing.name for thing in things if not thing.is_carried and room != DARKNESS)
    attributes = (
        *_reported(command, reply, things),
        *_described(look, things),
        *((thing.name, "interactable") for thing in things),
    )
    return Facts(room, description, here if room else None, _carried(inventory, things), attributes)


def is_dark(line: str) -> bool:
    """Whether a line at the top of `look` says that there is no light."""
    return bool(_DARK.search(line)) or _title(line).lower() == DARKNESS


def _title(line: str) -> str:
    return _POSTURE.sub("", line.strip("<>*[]-= "))


@functools.lru_cache(4096)
def room_of(look: str) -> tuple[str | None, str]:
    """The title of the room that `look` shows, and the line after it.

    Where it has none but begins "You are in a garden", the room is "garden".
    """
    lines = [line.strip() for line in look.split("\n") if line.strip()]
    for line, following in zip(lines[:2], [*lines[1:], ""], strict=False):
        if is_dark(line):
            return DARKNESS, ""
        title = _title(line)
        is_prose = title.islower() or re.search(r'[.?:"]$|\w{4}\. |^(?:you|please) ', title, re.I)
        if 0 < len(title) <= _MAX_TITLE_LENGTH and not is_prose:
            return " ".join(title.lower().split()), following
    said = _WHEREABOUTS.match(" ".join(lines[:2]).lower())
    return (said[1], lines[0]) if said else (None, "")


@functools.lru_cache(4096)
def _carried(inventory: str, things: tuple[Thing, ...]) -> tuple[str, ...] | None:
    if not (lines := inventory_lines(inventory)):
        return None
    carried = [thing.name for thing in things if thing.is_carried]
    examined = {thing.line for thing in things}
    for line in lines:
        # An entry of the list is carried even where it cannot be examined, as in the dark.
        if line.startswith(" ") and line not in examined and not line.endswith(":"):
            carried.append(_ARTICLE.sub("", line.lower().partition("(")[0].strip(" .")))
    return tuple(filter(None, dict.fromkeys(carried)))


@functools.lru_cache(4096)
def _described(look: str, things: tuple[Thing, ...]) -> tuple[tuple[str, str], ...]:
    found = [*_stated(look, things)]
    for thing in things:
        found += _stated(thing.description, (thing,))
        found += _noted(thing.name, thing.line)
    return tuple(found)


@functools.lru_cache(4096)
def _noted(name: str, line: str) -> list[tuple[str, str]]:
    """As in "an open box" and "a lamp (providing light)"."""
    exact = re.escape(name)
    notes = re.findall(rf"\ban? (open|closed|locked) {exact}|{exact} \(([^)]*)\)", line.lower())
    return [(name, word) for note in notes for word in _NOTED.findall(" ".join(note))]


def _reported(command: str, reply: str, things: tuple[Thing, ...]) -> Iterator[tuple[str, str]]:
    done = _DONE.search(reply.lower())
    if done and (subject := _first_named(command.lower().partition(" with ")[0].split(), things)):
        verb = done[done.lastindex or 0]
        yield subject.name, _ATTRIBUTES.get(verb, verb)
    yield from _stated(reply, things)


def _stated(text: str, things: tuple[Thing, ...]) -> Iterator[tuple[str, str]]:
    """Clauses such as "the oak door to the tower is locked" and "a window which is open"."""
    for words, attribute in _clauses(text):
        if subject := _first_named(words, things):
            yield subject.name, attribute


@functools.lru_cache(4096)
def _clauses(text: str) -> list[tuple[list[str], str]]:
    """For each clause that states an attribute, the words that may name its subject."""
    found = []
    for clause in re.split(r"[.,;!\n]| and | but ", text.lower()):
        if state := _STATED.search(clause):
            words = clause[: state.start()].split()
            nearby = words[-2:-1] if words[-1:] in (["which"], ["that"]) else words[:3]
            found.append((nearby, _ATTRIBUTES.get(state[1], state[1])))
    return found


def _first_named(words: list[str], things: tuple[Thing, ...]) -> Thing | None:
    for word in words:
        named = [thing for thing in things if word in thing.name.split() and word != "of"]
        if len(named) == 1:
            return named[0]
    return None
