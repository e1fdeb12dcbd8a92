"""The question-answering extractor: what is asked of which text, and what the answers mean."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hexjax.games import Observation
from hexjax.knowledge.facts import DARKNESS, PLAYER, Facts
from hexjax.knowledge.rules import is_dark

WHERE, HERE, CARRYING = "Where am I?", "What is here?", "What am I carrying?"
ATTRIBUTES = (
    *("open", "closed", "locked", "on", "off", "lit", "worn"),
    *("portable", "wearable", "edible", "animate", "container", "supporter", "enterable"),
)
BEFORE_A_TITLE = "I am in: "  # a SQuAD model takes no bare title for a place
Pair = tuple[str, str]
"""A question and a passage."""
Answers = Sequence[tuple[str, int, float]]
"""Each as (text, start in the passage, probability), the likeliest first."""
Answerer = Callable[[Sequence[Pair]], Sequence[Answers]]

_PLACE_THRESHOLD, _THRESHOLD = 0.2, 0.02
_OPENING_CHARACTERS = 100
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_BETWEEN_NAMES = re.compile(r"[,;:]|\band (?=(?:an?|the|some) )|\([^)]*\)?")
_ARTICLE = re.compile(r"^(?:(?:and|an?|the|some|your) )+")
_CHANGE = re.compile(r"\b(?:open|clos|shut|(?:un)?lock|switch|turn|wear|put on|lit|light)", re.I)
_YOU_ARE = re.compile(r"^You(?: are|'re)\b")  # a SQuAD model doubts that "you" is "I"
_NO_THINGS = {"", "nothing", "anything", "empty-handed", "empty handed", PLAYER}


class Asked(NamedTuple):
    """The pairs for one observation. A line is a passage, so that it is read only once."""

    where: list[Pair]
    here: list[Pair]
    carrying: list[Pair]


class QAExtractor:
    """The `Extractor` that asks a `hexjax.language.Reader`, or any `Answerer`."""

    def __init__(self, reader: Answerer) -> None:
        self.reader = reader

    def __call__(self, observations: Sequence[Observation]) -> list[Facts]:
        asked = [questions_about(seen.look, seen.inventory) for seen in observations]
        answers = self._ask([pair for kinds in asked for pairs in kinds for pair in pairs])
        things = [(_things(some.here, answers), _things(some.carrying, answers)) for some in asked]
        further = [
            {name: attribute_question(name, *at, seen) for name, at in (here | carried).items()}
            for seen, (here, carried) in zip(observations, things, strict=True)
        ]
        answers |= self._ask([pair for by_name in further for pair in by_name.values()])

        facts = []
        for seen, some, (here, carried), by_name in zip(
            observations, asked, things, further, strict=True
        ):
            room, description = _room(seen.look, [a for pair in some.where for a in answers[pair]])
            attributes = [
                (name, word)
                for name, pair in by_name.items()
                for word in _things([pair], answers)
                if word in ATTRIBUTES
            ]
            # In a conflict the later attribute wins, so the likeliest goes last.
            facts.append(
                Facts(
                    room,
                    description,
                    tuple(here) if room else None,
                    tuple(carried) if some.carrying else None,
                    tuple(reversed(attributes)),
                )
            )
        return facts

    def _ask(self, pairs: list[Pair]) -> dict[Pair, Answers]:
        distinct = list(dict.fromkeys(pairs))
        return dict(zip(distinct, self.reader(distinct), strict=True))


@functools.lru_cache(4096)
def questions_about(look: str, inventory: str) -> Asked:
    carrying = [(CARRYING, _YOU_ARE.sub("I am", passage)) for passage in _passages(inventory)]
    if not (lines := _lines(look)) or _is_unlit(look):
        return Asked([], [], carrying)
    # Uncased models see no line ends, so a full stop marks where a title ends.
    opening = " ".join(f"{line}." if line[-1].isalnum() else line for line in lines)
    if len(opening) > _OPENING_CHARACTERS:
        opening = opening[:_OPENING_CHARACTERS].rsplit(" ", 1)[0]
    passages = _passages(look)
    if not lines[0].endswith((".", "!", "?", '"', ":")):  # it is a title
        opening, passages = BEFORE_A_TITLE + opening, passages[1:]
    return Asked([(WHERE, opening)], [(HERE, passage) for passage in passages], carrying)


def attribute_question(name: str, passage: str, start: int, seen: Observation) -> Pair:
    """Its passage is the sentence at `start`, any news of the thing, and the possible answers."""
    begins = [0, *(gap.end() for gap in _SENTENCE_END.finditer(passage, 0, start + 1))]
    sentences = _SENTENCE_END.split(passage[begins[-1] :])[:1]
    for sentence in (part for line in _lines(seen.text) for part in _SENTENCE_END.split(line)):
        is_news = sentence not in seen.look and _CHANGE.search(sentence)
        if is_news and name.split()[-1] in sentence.lower():
            sentences.append(sentence)
    return f"What attribute does the {name} have?", " ".join([*sentences, *ATTRIBUTES])


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _is_unlit(look: str) -> bool:
    return any(map(is_dark, _lines(look)[:2]))


def _passages(text: str) -> list[str]:
    """Each line, where an entry of a list follows the list's heading."""
    passages: list[str] = []
    heading = ""
    for line in text.split("\n"):
        tidy = " ".join(line.split())
        if heading and tidy and line.startswith(" "):
            passages = [passage for passage in passages if passage != heading]
            passages.append(f"{heading} {tidy}")
        else:
            heading = tidy if tidy.endswith(":") else ""
            if tidy:
                passages.append(tidy)
    return list(dict.fromkeys(passages))


def _room(look: str, answers: Answers) -> tuple[str | None, str]:
    if _is_unlit(look):
        return DARKNESS, ""
    if not answers or answers[0][2] < _PLACE_THRESHOLD:
        return None, ""
    name = " ".join(answers[0][0].lower().split()).strip(".<>*[] ")
    return name or None, " ".join(_lines(look)[1:2])


def _things(pairs: list[Pair], answers: dict[Pair, Answers]) -> dict[str, tuple[str, int]]:
    """By name, the passage and the place in it at which each thing is first found."""
    found: dict[str, tuple[str, int]] = {}
    for pair in pairs:
        for text, start, probability in answers[pair]:
            for name in _names(text) if probability >= _THRESHOLD else ():
                found.setdefault(name, (pair[1], start))
    return found


@functools.lru_cache(16_384)
def _names(answer: str) -> tuple[str, ...]:
    parts = (
        " ".join(part.split()).strip(".!?\"' ") for part in _BETWEEN_NAMES.split(answer.lower())
    )
    return tuple(name for part in parts if (name := _ARTICLE.sub("", part)) not in _NO_THINGS)
