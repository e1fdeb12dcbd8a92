"""The fast search for valid actions, which learns from play where probes are worth spending.

Every state gets the directions and whatever worked in like circumstances. Anything new (a room,
a thing, a change in a thing, a pair of things) gets more, and so does every later visit whose
number is a power of the revisit base. docs/valid-actions.md has the table.
"""

import collections
import functools
import itertools
import zlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from hexjax.games.commands import direction_of
from hexjax.games.memo import Memo
from hexjax.games.records import GameInfo, Outcome, Plan
from hexjax.games.things import WORD, Thing
from hexjax.games.valid_actions import (
    EVERYTHING,
    Candidate,
    Situation,
    one_per_effect,
    probe,
    templates_with,
)

_CAPACITY = 50_000
_EFFECT = 0  # in place of a reply's hash
_FILLER = frozenset(("a", "an", "the", "some", "of", "is", "are", "it", "they", "them"))


class _Effort(NamedTuple):
    revisit_base: int
    first_changes: int
    """So many changes of each thing get every one-object template, as a new thing does."""
    rare_reply: int
    """A reply that at most so many things gave marks them as special for the template."""
    tries_every_pair: bool
    """Whether each new pair gets all the two-object templates that have ever been useful."""


_EFFORTS = (_Effort(64, 0, 1, False), _Effort(16, 2, 2, False), _Effort(4, 8, 4, True))


class _Context(NamedTuple):
    """A thing as far as it bears on what can be done with it."""

    word: str
    identity: int
    """Its word, how its description begins, and whether it is carried."""
    condition: int
    """Also its attributes."""
    place: int
    """Also its holder and the room."""


class FastSearch:
    def __init__(self, info: GameInfo, thoroughness: int) -> None:
        self._info, self._effort = info, _EFFORTS[thoroughness]
        self._templates = [templates_with(info, slots) for slots in range(3)]
        self._routine: list[Candidate] = [
            (index,)
            for index, text in enumerate(info.templates)
            if direction_of(text) or text in ("wait", "enter", "exit", "take all")
        ]
        self._wait = (info.templates.index("wait"),)
        self._reply_hash = functools.lru_cache(_CAPACITY)(self._hash_reply)
        self._visits: Memo[int] = Memo(4 * _CAPACITY)
        self._successes: Memo[tuple[Any, ...]] = Memo(_CAPACITY)
        """By context, the templates that changed the world there."""
        self._objects: Memo[tuple[int, ...]] = Memo(_CAPACITY)
        """By word, the objects that commands with it have changed."""
        self._screenings: Memo[tuple[tuple[int, int, int], ...]] = Memo(_CAPACITY)
        """By word, each (two-object template, slot, reply) that may be special."""
        self._replies: Memo[int] = Memo(_CAPACITY)
        """How many words gave each (template, slot, reply)."""
        self.memos: dict[str, Memo[Any]] = {
            "visits": self._visits,
            "successes": self._successes,
            "objects": self._objects,
            "screenings": self._screenings,
            "replies": self._replies,
        }

    def search(self, here: Situation) -> Plan[tuple[Candidate, ...]]:
        room = _hash(here.look.partition("\n")[0])
        things = [self._context(thing, here, room) for thing in here.things]
        screenings = [entry for thing in things for entry in self._screen(thing, things)]
        tried: dict[Candidate, Outcome] = {}
        novel = [*self._novel_singles(things, room), *(candidate for candidate, _ in screenings)]
        yield from probe(
            self._info, here, [*self._routine, *self._proven(things, room), *novel], tried
        )
        self._note_screenings(screenings, tried, self._learn(here, tried, things, room))
        # Searches run side by side, and a novelty is tried by the first alone. So each round takes
        # up what the others have proved meanwhile.
        yield from probe(self._info, here, self._novel_pairs(things), tried)
        self._learn(here, tried, things, room)
        yield from probe(self._info, here, self._proven(things, room), tried)
        return one_per_effect(self._info, here, tried)

    def _context(self, thing: Thing, here: Situation, room: int) -> _Context:
        table = self._info.objects
        entries = [table.entry(here.state, number) for number in self._objects.get(thing.word, ())]
        attributes = [entry >> 8 * (table.entry_size * 4 // 7) for entry in entries]
        identity = _hash(thing.word, thing.description[:40], thing.is_carried)
        condition = _hash(identity, thing.description, attributes)
        return _Context(thing.word, identity, condition, _hash(condition, entries, room))

    def _count(self, key: Hashable) -> int:
        self._visits[key] = count = self._visits.get(key, 0) + 1
        return count

    def _visit(self, key: Hashable) -> int:
        """Counts a visit. Returns its number if that is a power of the revisit base, else 0."""
        count, power = self._count(key), 1
        while power < count:
            power *= self._effort.revisit_base
        return count if power == count else 0

    def _worked(self, key: Hashable) -> tuple[int, ...]:
        return self._successes.get(key, ())

    def _proven(self, things: list[_Context], room: int) -> Iterator[Candidate]:
        """What has changed the world before in this room, or with things in this condition."""
        yield from ((template,) for template in self._worked(room))
        yield from ((template, EVERYTHING) for template in self._worked(EVERYTHING))
        for thing in things:
            yield from ((template, thing.word) for template in self._worked(thing.condition))
        for first, second in itertools.permutations(things, 2):
            for template in self._worked((first.condition, second.condition)):
                yield template, first.word, second.word

    def _novel_singles(self, things: list[_Context], room: int) -> Iterator[Candidate]:
        if self._visit(room):
            yield from ((template,) for template in self._templates[0])
        if self._visit(EVERYTHING):
            yield from ((template, EVERYTHING) for template in self._templates[1])
        for thing in things:
            is_new, has_changed, has_moved = map(self._visit, thing[1:])
            if has_changed == 1 and not is_new:  # its first changes may allow unheard-of commands
                is_new = self._count((thing.identity, "changes")) <= self._effort.first_changes
            if is_new:
                yield from ((template, thing.word) for template in self._templates[1])
            elif has_changed or has_moved:
                useful = self._worked("any thing" if has_changed else thing.word)
                yield from ((template, thing.word) for template in useful)

    def _screen(self, thing: _Context, things: list[_Context]) -> Iterator[tuple[Candidate, int]]:
        """A new thing in each slot of each two-object template, with one plain partner."""
        others = [other.word for other in things if other.word != thing.word]
        if others and self._count((thing.identity, "screened")) == 1:
            partner = min(others[:3], key=lambda word: len(self._specialities(word)))
            for template in self._templates[2]:
                yield (template, thing.word, partner), 0
                yield (template, partner, thing.word), 1

    def _note_screenings(
        self,
        screenings: list[tuple[Candidate, int]],
        tried: dict[Candidate, Outcome],
        deeds: set[Candidate],
    ) -> None:
        for candidate, slot in screenings:
            reply = _EFFECT if candidate in deeds else self._reply_hash(tried[candidate].text)
            self._mark(str(candidate[1 + slot]), (candidate[0], slot, reply))

    def _mark(self, word: str, mark: tuple[int, int, int]) -> None:
        marks = self._screenings.get(word, ())
        if mark not in marks:
            self._replies[mark] = self._replies.get(mark, 0) + 1
            if self._is_special(mark):
                self._screenings[word] = (*marks, mark)

    def _is_special(self, mark: tuple[int, int, int]) -> bool:
        return mark[2] == _EFFECT or self._replies.get(mark, 0) <= self._effort.rare_reply

    def _specialities(self, word: str) -> list[tuple[int, int, int]]:
        marks = self._screenings.get(word, ())
        special = list(filter(self._is_special, marks))
        if len(special) < len(marks):  # a reply that has turned out common stays so
            self._screenings[word] = tuple(special)
        return special

    def _novel_pairs(self, things: list[_Context]) -> Iterator[Candidate]:
        specialities = {thing.word: self._specialities(thing.word) for thing in things}
        for first, second in itertools.permutations(things, 2):
            if visit := self._visit((first.condition, second.condition)):
                templates = [index for index, slot, _ in specialities[first.word] if slot == 0]
                templates += [index for index, slot, _ in specialities[second.word] if slot == 1]
                if visit > 1 or self._effort.tries_every_pair:
                    templates += self._worked("any pair")
                yield from ((template, first.word, second.word) for template in templates)

    def _deeds(self, here: Situation, tried: dict[Candidate, Outcome]) -> list[Candidate]:
        """The chosen candidates, without those that merely let time pass."""
        sharing = collections.Counter(outcome.world for outcome in tried.values())
        idle = {tried[self._wait].world}
        idle |= {world for world, count in sharing.items() if count > max(12, len(tried) // 4)}
        chosen = one_per_effect(self._info, here, tried)
        return [candidate for candidate in chosen if tried[candidate].world not in idle]

    def _learn(
        self, here: Situation, tried: dict[Candidate, Outcome], things: list[_Context], room: int
    ) -> set[Candidate]:
        """Remembers each deed under the circumstances in which it worked, and returns them."""
        deeds = self._deeds(here, tried)
        contexts = {thing.word: thing for thing in things}
        for deed in deeds:
            template, words = deed[0], deed[1:]
            keys: list[Hashable]
            if not words:
                keys = [room]
            elif EVERYTHING in words:
                keys = [EVERYTHING]
            elif len(words) == 1:
                keys = [contexts[words[0]].condition, words[0], "any thing"]
                known, changed = self._objects.get(words[0], ()), tried[deed].changed
                if len(changed) == 1 and changed[0] not in known and len(known) < 3:
                    self._objects[words[0]] = (*known, *changed)
            else:
                keys = [tuple(contexts[word].condition for word in words), "any pair"]
                for slot, word in enumerate(words):
                    self._mark(word, (template, slot, _EFFECT))
            for key in keys:
                if template not in (worked := self._worked(key)):
                    self._successes[key] = (*worked, template)
        return set(deeds)

    def _hash_reply(self, text: str) -> int:
        """Equal for replies that differ only in the things they name."""
        info = self._info
        words = WORD.findall(text.lower().partition("\n")[0])
        cut = (word[: info.word_length] for word in words if word not in _FILLER)
        return _hash(
            [word for word in cut if word not in info.nouns and word not in info.adjectives]
        )


def _hash(*parts: object) -> int:
    """The same in every process, unlike `hash`. A collision only costs or spares some probes."""
    return zlib.crc32(repr(parts).encode()) + 1
