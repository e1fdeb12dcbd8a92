"""Commands made of the words that the game has printed: spells, passwords, topics and odd verbs.

Jericho's templates are filled with things in sight, so they can spell none of these.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from hexjax.games import Game, GameInfo, Observation
from hexjax.games.commands import DIRECTIONS, SLOT, refusal
from hexjax.games.grammar import read_templates
from hexjax.games.memo import as_tuples
from hexjax.games.records import Outcome, Plan, Try
from hexjax.games.things import WORD, verdict
from hexjax.games.valid_actions import Candidate, Tried, probe, templates_with

_ALONE, _CAST, _ASKING = SLOT, f"{SLOT} {SLOT}", f"ask {SLOT} about {SLOT}"
_PARSER_WORDS = {"again", "g", "oops", "o", "then", "all", "above", "below"}
_PARSER_WORDS |= {*DIRECTIONS, *DIRECTIONS.values()}
_SAMPLED_NOUNS = 12  # among which one is sought that is not here
_COMMON = 4  # so many stems may share a reply that is special


def with_spells(info: GameInfo) -> GameInfo:
    """With templates for words that have been read, which Jericho's grammars lack."""
    templates = dict.fromkeys((*info.templates, _ALONE, _CAST, _ASKING))
    return dataclasses.replace(info, templates=tuple(templates))


class Words:
    """A stem is a candidate less its last word. It is open if that need be no thing in sight."""

    def __init__(self, game: Game) -> None:
        self.info = info = with_spells(game.info)
        self.dictionary = frozenset(info.dictionary)
        self._grammar = {info.cut(word) for t in info.templates for word in t.split()}
        self._alone, self._cast = map(info.templates.index, (_ALONE, _CAST))
        self._stems: list[Candidate] = [*zip(templates_with(game.info, 1))]
        self.read: dict[str, None] = {}
        """The words of the dictionary that the game has printed, and its own verbs."""
        self.verbs: dict[str, bool] = {}
        """Whether the parser takes each for a verb that no template has."""
        self._filled: dict[Candidate, int] = {}
        """By stem, how many of the read words have been tried in it; -1 if it is not open."""
        self.proven: dict[Candidate, None] = {}
        """The open stems that have changed the world."""
        self._tables: tuple[dict, ...] = self.read, self.verbs, self._filled, self.proven
        self.listen(" ".join(text.split()[0] for text in read_templates(game.story)))

    def listen(self, text: str) -> None:
        words = (w for w in WORD.findall(text.lower()) if self.info.cut(w) in self.dictionary)
        self.read.update(
            (word, None) for word in words if not (word in _PARSER_WORDS or refusal(word))
        )

    def learn(self, here: Observation, tried: Tried) -> Plan[None]:
        """Tries each new word as a verb, and in each open stem."""
        info = self.info
        fresh = [w for w in self.read if w not in self.verbs]
        self.verbs |= dict.fromkeys(fresh, False)
        alone = [(self._alone, w) for w in fresh if info.cut(w) not in self._grammar]
        yield from probe(info, here, alone, tried)
        self.verbs |= {word: _is_understood(tried[at, word]) for at, word in alone}
        yield from self._find_open(here, tried)
        words, candidates = list(self.read), list[Candidate]()
        for stem, count in self._filled.items():
            if count >= 0:
                self._filled[stem] = len(words)
                candidates += [(*stem, word) for word in words[count:]]
        yield from probe(info, here, candidates, tried)

    def note(self, effective: Iterable[tuple]) -> None:
        """Is told of candidates that have changed the world."""
        stems = [candidate[:-1] for candidate in effective]
        self.proven |= {stem: None for stem in stems if self._filled.get(stem, -1) >= 0}

    def uses(self, verb: str, things: Iterable[str]) -> list[Candidate]:
        """A word alone, and as a verb for each thing."""
        return [(self._alone, verb), *((self._cast, verb, thing) for thing in things)]

    def topics(self, here: Observation, tried: Tried) -> Plan[list[Candidate]]:
        """Each read noun, as a topic for each thing that answers."""
        info, things = self.info, [thing.word for thing in here.things]
        topics = [word for word in self.read if info.cut(word) in info.nouns]
        asking = [at for at in templates_with(info, 2) if " about " in info.templates[at]]
        openers: list[Any] = list(itertools.product(asking, things, topics[:1]))
        yield from probe(info, here, openers, tried)
        replies = {c: _prefix(tried[c], *c[1:]) for c in openers if verdict(tried[c])}
        counts = collections.Counter(replies.values())
        talkers = [each for each, reply in replies.items() if counts[reply] < max(counts.values())]
        return [(each[0], each[1], topic) for each in talkers for topic in topics]

    def to_json(self) -> list[Any]:
        return [list(table.items()) for table in self._tables]

    def load_json(self, saved: list[Any]) -> None:
        for table, entries in zip(self._tables, as_tuples(saved), strict=True):
            table.update(entries)

    def _find_open(self, here: Observation, tried: Tried) -> Plan[None]:
        """An open stem answers a noun that is not here in a way that few others do."""
        info = self.info
        stems = self._stems + [(self._cast, verb) for verb in self.verbs if self.verbs[verb]]
        if not (new := [stem for stem in stems if stem not in self._filled]):
            return
        self._filled |= dict.fromkeys(new, -1)
        unread = [noun for noun in sorted(info.nouns) if noun.isalpha() and noun not in self.read]
        unread = unread[:: 1 + len(unread) // _SAMPLED_NOUNS][::-1]
        replies = yield Try(here.state, here.score, [f"examine {noun}" for noun in unread])
        absentees = [n for n, reply in zip(unread, replies, strict=True) if not verdict(reply)]
        for absent in absentees:
            filled: dict[Candidate, Candidate] = {stem: (*stem, absent) for stem in stems}
            yield from probe(info, here, filled.values(), tried)
            prefixes = {stem: _prefix(tried[filled[stem]], absent) for stem in stems}
            counts = collections.Counter(prefixes.values())
            rare = [stem for stem in stems if counts[prefixes[stem]] <= _COMMON]
            if len(rare) < len(stems) / 3:  # else the noun is special, and not the stems
                self._filled |= {stem: 0 for stem in new if stem in rare}
                return


def _is_understood(outcome: Outcome) -> bool:
    """Asking for an object is understanding, though `verdict` takes it for a complaint."""
    return bool(verdict(outcome)) or outcome.text.rstrip().endswith("?")


def _prefix(outcome: Outcome, *own_words: str) -> str:
    """How a reply begins, without the words of its command."""
    words = WORD.findall(outcome.text.lower().partition("\n")[0])
    return " ".join([word for word in words if not word.startswith(own_words)][:5])
