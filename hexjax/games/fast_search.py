"""The fast search for valid actions, which learns from play where probes are worth spending.

Every state gets the directions, and whatever has worked with the words in sight. Anything new (a
room, a thing, a change in a thing, a pair of things) gets more, and so does each later visit whose
number is a power of the revisit base. docs/valid-actions.md has the table.
"""

import collections
import itertools
import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from hexjax.games.commands import SLOT, direction_of
from hexjax.games.memo import Memo, stable_hash
from hexjax.games.records import GameInfo, Outcome, Plan
from hexjax.games.specialities import Specialities
from hexjax.games.things import Thing
from hexjax.games.valid_actions import (
    EVERYTHING,
    Candidate,
    Situation,
    name_words,
    one_per_effect,
    probe,
    templates_with,
)

_CAPACITY = 100_000
_ANY = "*"
# What changes things in most games counts as proven from the start.
_COMMON = re.compile(
    r"(take|drop|open|close|push|pull|lift|wear|turn on|turn off) OBJ"
    r"|(put|give|unlock|open) OBJ (in|on|to|with) OBJ"
)


class _Effort(NamedTuple):
    revisit_base: int
    first_changes: int
    """So many changes of each thing get every one-object template, as a new thing does."""
    rare_reply: int
    """A reply that at most so many things gave marks them as special for the template."""
    is_wary: bool
    """Whether a new place or score gets all the templates that have worked for anything."""
    pairs_all: bool
    """Whether a thing that is not carried may be a partner."""


_EFFORTS = (
    _Effort(64, 0, 1, is_wary=False, pairs_all=False),
    _Effort(32, 1, 2, is_wary=True, pairs_all=False),
    _Effort(4, 8, 8, is_wary=True, pairs_all=True),
)


class _Context(NamedTuple):
    """A thing as far as it bears on what can be done with it. Each hash adds to the one before."""

    word: str
    is_carried: bool
    is_filled: bool
    identity: int
    """Its word, how its description begins, and whether it is carried."""
    condition: int
    """Its whole description, its attributes, and whether it holds anything."""
    place: int
    """Its holder and the room."""


class FastSearch:
    def __init__(self, info: GameInfo, thoroughness: int, cached_states: int) -> None:
        self._info, self._effort = info, _EFFORTS[thoroughness]
        self._templates = [templates_with(info, slots) for slots in range(3)]
        self._routine: list[Candidate] = [
            (index,)
            for index, text in enumerate(info.templates)
            if direction_of(text) or text in ("wait", "enter", "exit", "take all")
        ]
        self._wait = (info.templates.index("wait"),)
        self._specialities = Specialities(info, self._effort.rare_reply)
        self._visits: Memo[int] = Memo(2 * _CAPACITY)
        self._successes: Memo[tuple[int, ...]] = Memo(_CAPACITY)
        """By the words that filled them, the templates that have changed the world."""
        self._coverage: Memo[tuple[tuple[str, ...], int]] = Memo(cached_states)
        """By the state's key: the words in sight, and how many proven commands were tried there."""
        for index, text in enumerate(info.templates):
            if _COMMON.fullmatch(text):
                self._remember(index, (_ANY,) * text.count(SLOT))
        self._named: dict[str, list[int]] = collections.defaultdict(list)
        for number, name in enumerate(info.objects.names):
            for word in name_words(info, name):
                self._named[word].append(number)
        self.memos: dict[str, Memo[Any]] = self._specialities.memos | {
            "visits": self._visits,
            "successes": self._successes,
            "coverage": self._coverage,
        }

    def search(self, key: Hashable, here: Situation) -> Plan[tuple[Candidate, ...]]:
        # The score stands for progress, after which a room deserves another look.
        room = stable_hash(here.look.partition("\n")[0], self._effort.is_wary and here.score)
        things = [self._context(thing, here, room) for thing in here.things]
        words = tuple(thing.word for thing in things)
        screenings = [entry for thing in things for entry in self._screen(thing, things)]
        tried: dict[Candidate, Outcome] = {}
        first = itertools.chain(
            self._routine,
            self._proven(words),
            self._novel_singles(things, room),
            (candidate for candidate, _ in screenings),
        )
        yield from probe(self._info, here, first, tried)
        deeds = self._learn(here, tried)
        for candidate, slot in screenings:
            reply = None if candidate in deeds else tried[candidate].text
            self._specialities.note(candidate, slot, reply)
        yield from probe(self._info, here, self._novel_pairs(things), tried)
        deeds = self._learn(here, tried)
        # Searches run side by side and only the first tries a novelty, so this round also takes up
        # what the others have proved meanwhile.
        last = itertools.chain(self._proven(words), self._wholesale(deeds, things))
        yield from probe(self._info, here, last, tried)
        found = tuple(self._learn(here, tried, idle_too=True))
        self._coverage[key] = words, sum(candidate in tried for candidate in self._proven(words))
        return found

    def catch_up(
        self, key: Hashable, here: Situation, found: tuple[Candidate, ...]
    ) -> Plan[tuple[Candidate, ...]]:
        """What `search` found here, with whatever has since been proven for the same words.

        It proves nothing itself, so a second call changes nothing. Exact resuming relies on that.
        """
        words, covered = self._coverage.get(key, (tuple(thing.word for thing in here.things), -1))
        proven = list(self._proven(words))
        if len(proven) == covered:
            return found
        tried: dict[Candidate, Outcome] = {}
        yield from probe(self._info, here, [*found, *proven], tried)
        self._coverage[key] = words, len(proven)
        return one_per_effect(self._info, here, tried)

    def _context(self, thing: Thing, here: Situation, room: int) -> _Context:
        info, memory = self._info, here.state.memory
        words = reversed(name_words(info, f"{thing.name} {thing.word}"))
        named = next((self._named[word] for word in words if word in self._named), [])
        objects = [number for number in named if number in here.nearby] or named
        flags = [info.objects.attributes(memory, n) & info.lasting_attributes[n] for n in objects]
        holders = [info.objects.holder(memory, number) for number in objects]
        is_filled = any(info.objects.holds_any(memory, number) for number in objects)
        identity = stable_hash(thing.word, thing.description[:40], thing.is_carried)
        condition = stable_hash(identity, thing.description, flags, is_filled)
        place = stable_hash(condition, holders, room)
        return _Context(thing.word, thing.is_carried, is_filled, identity, condition, place)

    def _count(self, key: Hashable) -> int:
        self._visits[key] = count = self._visits.get(key, 0) + 1
        return count

    def _is_due(self, key: Hashable) -> bool:
        """Counts a visit, and says whether its number is a power of the revisit base."""
        count, power = self._count(key), 1
        while power < count:
            power *= self._effort.revisit_base
        return power == count

    def _worked(self, *words: str) -> tuple[int, ...]:
        return self._successes.get(words, ())

    def _remember(self, template: int, words: tuple[str, ...]) -> None:
        self._successes[words] = tuple(dict.fromkeys((*self._worked(*words), template)))

    def _proven(self, words: tuple[str, ...]) -> Iterator[Candidate]:
        fillings: Iterator[tuple[str, ...]] = itertools.chain(
            [(), (EVERYTHING,)],
            zip(words),
            itertools.permutations(words, 2),
            itertools.product([EVERYTHING], words),
        )
        return ((template, *some) for some in fillings for template in self._worked(*some))

    def _novel_singles(self, things: list[_Context], room: int) -> Iterator[Candidate]:
        if self._is_due(room):
            yield from zip(self._templates[0])
        for thing in things:
            is_new, has_changed, has_moved = map(self._is_due, thing[-3:])
            if has_changed and not is_new:  # its first changes may allow unheard-of commands
                is_new = self._count((thing.identity, "changes")) <= self._effort.first_changes
            if is_new:
                yield from ((template, thing.word) for template in self._templates[1])
            elif has_changed or (has_moved and self._effort.is_wary):
                yield from ((template, thing.word) for template in self._worked(_ANY))
            if has_moved and self._effort.is_wary:  # where it is may matter, and not the partner
                partners = [other.word for other in things if other.word != thing.word][:1]
                yield from itertools.product(self._worked(_ANY, _ANY), [thing.word], partners)

    def _screen(self, thing: _Context, things: list[_Context]) -> Iterator[tuple[Candidate, int]]:
        """A new thing in each slot of each two-object template, with one plain partner."""
        others = [other.word for other in things if other.word != thing.word]
        if others and self._count((thing.identity, "screened")) == 1:
            partner = min(others[:3], key=lambda word: len(self._specialities.of(word)))
            for template in self._templates[2]:
                yield (template, thing.word, partner), 0
                yield (template, partner, thing.word), 1

    def _novel_pairs(self, things: list[_Context]) -> Iterator[Candidate]:
        special = {thing.word: self._specialities.of(thing.word) for thing in things}
        for first, second in itertools.permutations(things, 2):
            templates: list[int] = []
            for slot, (thing, partner) in enumerate(((first, second), (second, first))):
                own = [template for template, at in special[thing.word] if at == slot]
                may_pair = own and (partner.is_carried or self._effort.pairs_all)
                if may_pair and self._is_due((thing.condition, slot, partner.word)):
                    templates += own
            is_handy = first.is_carried or second.is_carried or self._effort.pairs_all
            if is_handy and self._is_due((first.condition, second.condition)):
                templates += self._worked(_ANY, _ANY)
            yield from ((template, first.word, second.word) for template in templates)

    def _wholesale(self, deeds: list[Candidate], things: list[_Context]) -> Iterator[Candidate]:
        """Where a command works for one thing, it may do more for "all"."""
        for deed in deeds:
            if len(deed) > 1:
                yield deed[0], EVERYTHING, *deed[2:]
        filled = [thing.word for thing in things if thing.is_filled]
        for holder in dict.fromkeys([*(deed[2] for deed in deeds if len(deed) == 3), *filled]):
            is_due = self._is_due((EVERYTHING, holder, holder in filled))
            templates = self._templates[2] if is_due else self._worked(EVERYTHING, _ANY)
            yield from ((template, EVERYTHING, holder) for template in templates)

    def _learn(
        self, here: Situation, tried: dict[Candidate, Outcome], idle_too: bool = False
    ) -> list[Candidate]:
        """Remembers and returns one candidate per effect, but for those that just let time pass."""
        sharing = collections.Counter(outcome.world for outcome in tried.values())
        idle = {world for world, count in sharing.items() if count > max(12, len(tried) // 4)}
        idle.add(tried[self._wait].world)
        chosen = one_per_effect(self._info, here, tried)
        deeds = [candidate for candidate in chosen if tried[candidate].world not in idle]
        for deed in deeds:
            template, words = deed[0], deed[1:]
            if template not in self._worked(*words):
                self._remember(template, words)
                self._remember(template, tuple(w if w == EVERYTHING else _ANY for w in words))
                for slot in range(2) if len(words) == 2 else ():
                    self._specialities.note(deed, slot, None)
        return list(chosen) if idle_too else deeds
