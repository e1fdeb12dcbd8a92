"""Valid actions: one command for each distinct change to the world."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from hexjax.games.commands import SLOT, direction_of, fill, refusal
from hexjax.games.observation import Observation
from hexjax.games.records import GameInfo, Outcome, Plan, Try
from hexjax.games.things import WORD, Thing, names_one, verdict
from hexjax.games.zscii import Charset

Candidate = tuple[int, *tuple[str, ...]]
"""A template's index, then a word for each of its slots."""
EVERYTHING = "all"


class Action(NamedTuple):
    command: str
    template: int
    """An index into `GameInfo.templates`."""
    words: tuple[str, ...]

    @classmethod
    def of(cls, info: GameInfo, candidate: Candidate) -> Self:
        return cls(fill(info.templates[candidate[0]], candidate[1:]), candidate[0], candidate[1:])


class Found(NamedTuple):
    """The valid actions that were found in a state."""

    candidates: tuple[Candidate, ...]
    words: tuple[str, ...] = ()
    """Those in sight."""
    proofs: int = 0
    """How many commands had been proven, anywhere, when the list was last brought up to date."""


def with_unmentioned(info: GameInfo, here: Observation) -> Plan[Observation]:
    """Adds the things that the object tree has here and `examine` accepts, but the text lacks."""
    names = {
        number: name_words(info, info.objects.names[number]) for number in info.nearby(here.state)
    }
    uses = collections.Counter(word for words in names.values() for word in words)
    taken = {info.cut(thing.word) for thing in here.things}
    handles = {}
    for number, words in names.items():
        own = [word for word in words if uses[word] == 1]
        if words and taken.isdisjoint(own):
            handles[words[own[-1]] if own else info.objects.names[number]] = number
    handles = {word: number for word, number in handles.items() if not refusal(word)}
    outcomes = yield Try(here.state, here.score, [f"examine {word}" for word in handles])
    things, known = list(here.things), {thing.description for thing in here.things}
    for (word, number), outcome in zip(handles.items(), outcomes, strict=True):
        description = verdict(outcome).partition("\n")[0]
        if names_one(description) and description not in known:
            is_carried = info.objects.holder(here.state.memory, number) == info.player
            things.append(Thing(info.objects.names[number], word, description, "", is_carried))
    return dataclasses.replace(here, things=tuple(things))


def name_words(info: GameInfo, name: str) -> dict[str, str]:
    """The words of a name that the parser knows, by their cut forms."""
    return _name_words(name, info.charset, info.nouns, info.adjectives)


@functools.lru_cache(4096)
def _name_words(name: str, charset: Charset, *vocabularies: frozenset[str]) -> dict[str, str]:
    words = {charset.cut(word): word for word in WORD.findall(name.replace("-", " "))}
    return {cut: word for cut, word in words.items() if any(cut in v for v in vocabularies)}


def templates_with(info: GameInfo, slots: int) -> list[int]:
    return [index for index, text in enumerate(info.templates) if text.count(SLOT) == slots]


def probe(
    info: GameInfo,
    here: Observation,
    candidates: Iterable[Candidate],
    tried: dict[Candidate, Outcome],
) -> Plan[int]:
    """Adds to `tried` the outcomes of those candidates that it lacks, and says how many.

    A probe is a command that is tried and taken back.
    """
    fresh = [candidate for candidate in dict.fromkeys(candidates) if candidate not in tried]
    commands = [fill(info.templates[candidate[0]], candidate[1:]) for candidate in fresh]
    outcomes = yield Try(here.state, here.score, commands)
    tried.update(zip(fresh, outcomes, strict=True))
    return len(fresh)


def one_per_effect(
    info: GameInfo, here: Observation, tried: Mapping[Candidate, Outcome]
) -> tuple[Candidate, ...]:
    """The plainest candidate for each changed world. The score is part of the world."""
    ranks = _ranks(info.templates, info.word_length)

    def preference(candidate: Candidate) -> tuple:
        says_all, rank = ranks[candidate[0]]
        return says_all or EVERYTHING in candidate, rank, candidate

    effective = (
        candidate
        for candidate, outcome in tried.items()
        if outcome.world != here.world and not outcome.error
    )
    plainest: dict[int, Candidate] = {}
    for candidate in sorted(effective, key=preference):
        plainest.setdefault(tried[candidate].world, candidate)
    return tuple(plainest.values())


def try_everything(info: GameInfo, here: Observation) -> Plan[tuple[Candidate, ...]]:
    """Tries every template with every arrangement of the things in sight."""
    words = [*(thing.word for thing in here.things), EVERYTHING]
    candidates: Iterable[Candidate] = (
        (template, *filling)
        for slots in range(3)
        for template in templates_with(info, slots)
        for filling in itertools.permutations(words, slots)
    )
    tried: dict[Candidate, Outcome] = {}
    yield from probe(info, here, candidates, tried)
    return one_per_effect(info, here, tried)


@functools.cache
def _ranks(templates: tuple[str, ...], word_length: int) -> list[tuple[bool, int]]:
    """Whether each says "all", and its rank. Waiting comes first, so that it stands for what
    happens anyway; then walking, the short and the common."""
    from jericho.util import verb_usage_count  # here, so that hexjax imports without Jericho

    keys = [
        (
            text != "wait",
            direction_of(text) is None,
            max(text.count(SLOT), 1),
            max(len(text.split()), 2),
            -verb_usage_count(text, word_length),
            len(text),
        )
        for text in templates
    ]
    order = sorted(keys)
    return [
        (EVERYTHING in text.split(), order.index(key))
        for text, key in zip(templates, keys, strict=True)
    ]
