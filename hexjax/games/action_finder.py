"""Finds valid actions fast, by learning from play where probes are worth spending.

Every state gets the directions, and whatever has worked with the words in sight. Anything new (a
room, a thing, a change in a thing, a pair of things) gets more, and so does each later visit whose
number is a power of the revisit base. What has failed is left out while the room is familiar.

A command is proven once it has changed the world anywhere, by more than letting time pass.
"""

import collections
import functools
import itertools
import re
import sys
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from hexjax.games.commands import SLOT, direction_of
from hexjax.games.failures import Failures
from hexjax.games.memo import Memo, stable_hash
from hexjax.games.observation import Observation
from hexjax.games.rare_replies import RareReplies
from hexjax.games.records import GameInfo, Outcome, Plan
from hexjax.games.things import Thing
from hexjax.games.valid_actions import (
    EVERYTHING,
    Candidate,
    Found,
    name_words,
    one_per_effect,
    probe,
    templates_with,
    with_unmentioned,
)

_CAPACITY = 100_000
_ANY = "*"
_COMMON_EFFECT = 12  # a world that more commands lead to would have come anyway
# What changes things in most games counts as proven from the start.
_COMMON = re.compile(
    r"(take|drop|open|close|push|pull|lift|wear|turn on|turn off) OBJ"
    r"|(put|give|unlock|open) OBJ (in|on|to|with) OBJ"
    r"|(cook|slice|chop|dice) OBJ with OBJ|insert OBJ into OBJ"  # TextWorld's
)


class _Effort(NamedTuple):
    revisit_base: int
    first_changes: int
    """So many changes of each thing get every one-object template, as a new thing does."""
    rare_reply: int
    """A reply that at most so many things gave marks them as special for the template."""
    heeds_place: bool
    """Whether a new place or score gets all the templates that have worked for anything."""
    pairs_all: bool
    """Whether a thing that is not carried may be a partner."""


_EFFORTS = (
    _Effort(64, 0, 1, heeds_place=False, pairs_all=False),
    _Effort(32, 1, 2, heeds_place=True, pairs_all=False),
    _Effort(4, 8, 8, heeds_place=True, pairs_all=True),
)


class _Profile(NamedTuple):
    """What bears on the commands that work with a thing. Each hash covers the one before too."""

    word: str
    is_carried: bool
    is_filled: bool
    identity: int
    """Its word, how its description begins, and whether it is carried."""
    condition: int
    """Its whole description, its attributes, and whether it holds anything."""
    place: int
    """Its holder and the room."""


class ActionFinder:
    def __init__(self, info: GameInfo, thoroughness: int) -> None:
        self._info, self._effort = info, _EFFORTS[thoroughness]
        self._templates = [templates_with(info, slots) for slots in range(3)]
        self._always_tried: list[Candidate] = [
            (index,)
            for index, text in enumerate(info.templates)
            if direction_of(text) or text in ("wait", "enter", "exit", "take all", "prepare meal")
        ]
        self._wait = (info.templates.index("wait"),)
        self._rare = RareReplies(info, self._effort.rare_reply)
        self._visits: Memo[int] = Memo(2 * _CAPACITY)
        self._successes: Memo[tuple[int, ...]] = Memo(_CAPACITY)
        """By the words that filled them, the templates that have changed the world."""
        self._proofs: Memo[Candidate] = Memo(sys.maxsize)
        """The same commands, numbered in the order in which they were proven."""
        self._due = {self._effort.revisit_base**power for power in range(32)}
        self._failures = Failures(info)
        self._hash = functools.lru_cache(4096, typed=True)(stable_hash)
        for index, text in enumerate(info.templates):
            if _COMMON.fullmatch(text):
                self._remember(index, (_ANY,) * text.count(SLOT))
        self._named = info.objects.named(info.cut)
        self.memos: dict[str, Memo[Any]] = {
            **self._rare.memos,
            **self._failures.memos,
            "visits": self._visits,
            "successes": self._successes,
            "proofs": self._proofs,
        }

    def find(self, here: Observation) -> Plan[Found]:
        is_familiar = self._failures.is_familiar(here)
        if is_familiar and (known := self._failures.recall(here)):
            if not self.is_up_to_date(known):
                known = yield from self.catch_up(here, known)
                self._failures.remember(here, known, is_revised=True)
            return known
        with_all_things = yield from with_unmentioned(self._info, here)
        found = yield from self._find(with_all_things, is_familiar)
        self._failures.remember(here, found)
        return found

    def clear_caches(self) -> None:
        """For after its memos have been replaced."""
        self._rare.templates.cache_clear()

    def _find(self, here: Observation, is_familiar: bool) -> Plan[Found]:
        # The score stands for progress, after which a room deserves another look.
        room = self._hash(here.look.partition("\n")[0], self._effort.heeds_place and here.score)
        things = [self._profile(thing, here, room) for thing in here.things]
        words, place = tuple(thing.word for thing in things), self._info.room(here.state)
        conditions = {thing.word: thing.condition for thing in things}
        tried: dict[Candidate, Outcome] = {}
        usual: list[Candidate] = []

        def not_yet_failed(*groups: Iterable[Candidate]) -> list[Candidate]:
            candidates = [candidate for group in groups for candidate in group]
            if is_familiar:
                candidates = self._failures.without_failed(place, conditions, candidates)
            usual.extend(candidates)
            return candidates

        screenings = [entry for thing in things for entry in self._screen(thing, things)]
        first = itertools.chain(
            [self._wait] if here.idle_world != here.world else [],
            not_yet_failed(self._always_tried, self._proven(words)),
            self._novel_singles(things, room),
            (candidate for candidate, _ in screenings),
        )
        proofs = len(self._proofs)
        yield from probe(self._info, here, first, tried)
        chosen, effective, idle = self._learn(here, tried)
        for candidate, slot in screenings:
            reply = None if candidate in effective else tried[candidate].text
            self._rare.record(candidate, slot, reply)
        if (yield from probe(self._info, here, self._novel_pairs(things), tried)):
            chosen, effective, idle = self._learn(here, tried)
        # Searches run side by side and only the first tries a novelty, so this round also takes up
        # what the others have proved meanwhile.
        last = not_yet_failed(self._proven_since(proofs, words), self._with_all(effective, things))
        proofs = len(self._proofs)
        if (yield from probe(self._info, here, last, tried)):
            chosen, effective, idle = self._learn(here, tried)
        results = {candidate: tried[candidate].world not in idle for candidate in usual}
        self._failures.record(place, conditions, results)
        return Found(chosen, words, proofs)

    def is_up_to_date(self, found: Found) -> bool:
        return found.proofs == len(self._proofs)

    def catch_up(self, here: Observation, found: Found) -> Plan[Found]:
        """What was found here, with whatever has since been proven for the same words.

        It proves nothing itself, so a second call changes nothing. Exact resuming relies on that.
        """
        candidates, proofs = found.candidates, len(self._proofs)
        proven = [c for c in self._proven_since(found.proofs, found.words) if c not in candidates]
        if proven:
            tried: dict[Candidate, Outcome] = {}
            yield from probe(self._info, here, proven, tried)
            if any(outcome.world != here.world for outcome in tried.values()):
                yield from probe(self._info, here, candidates, tried)
                candidates = one_per_effect(self._info, here, tried)
        return Found(candidates, found.words, proofs)

    def _profile(self, thing: Thing, here: Observation, room: int) -> _Profile:
        info, memory, table = self._info, here.state.memory, self._info.objects
        words = reversed(name_words(info, f"{thing.name} {thing.word}"))
        named = next((self._named[word] for word in words if word in self._named), [])
        objects = [number for number in named if number in info.nearby(here.state)] or named
        flags = [table.attributes(memory, n) & info.lasting_attributes[n] for n in objects]
        is_filled = any(table.holds_any(memory, number) for number in objects)
        identity = self._hash(thing.word, thing.description[:40], thing.is_carried)
        condition = self._hash(identity, thing.description, is_filled, *flags)
        place = self._hash(condition, room, *(table.holder(memory, n) for n in objects))
        return _Profile(thing.word, thing.is_carried, is_filled, identity, condition, place)

    def _count(self, key: Hashable) -> int:
        self._visits[key] = count = self._visits.peek(key, 0) + 1
        return count

    def _is_due(self, key: Hashable) -> bool:
        """Counts a visit, and says whether its number is a power of the revisit base."""
        return self._count(key) in self._due

    def _worked(self, *words: str) -> tuple[int, ...]:
        return self._successes.peek(words, ())

    def _remember(self, template: int, words: tuple[str, ...]) -> None:
        self._successes[words] = tuple(dict.fromkeys((*self._worked(*words), template)))

    def _proven(self, words: tuple[str, ...]) -> Iterator[Candidate]:
        """The proven commands that need only these words."""
        fillings: Iterator[tuple[str, ...]] = itertools.chain(
            [(), (EVERYTHING,)],
            zip(words),
            itertools.permutations(words, 2),
            itertools.product([EVERYTHING], words),
        )
        worked = self._successes.peek
        return ((template, *some) for some in fillings for template in worked(some, ()))

    def _proven_since(self, proofs: int, words: tuple[str, ...]) -> Iterator[Candidate]:
        at_hand = {EVERYTHING, *words}
        proven = map(self._proofs.peek, range(proofs, len(self._proofs)))
        return (candidate for candidate in proven if at_hand.issuperset(candidate[1:]))

    def _novel_singles(self, things: list[_Profile], room: int) -> Iterator[Candidate]:
        """Commands for a room, and for each thing, that is new, changed, moved or due again."""
        if self._is_due(room):
            yield from zip(self._templates[0])
        for thing in things:
            is_new, has_changed = self._is_due(thing.identity), self._is_due(thing.condition)
            has_moved = self._is_due(thing.place) and self._effort.heeds_place
            if has_changed and not is_new:  # its first changes may allow unheard-of commands
                is_new = self._count((thing.identity, "changes")) <= self._effort.first_changes
            if is_new:
                yield from ((template, thing.word) for template in self._templates[1])
            elif has_changed or has_moved:
                yield from ((template, thing.word) for template in self._worked(_ANY))
            if has_moved:  # where it is may matter, and not the partner
                partners = [other.word for other in things if other.word != thing.word][:1]
                yield from itertools.product(self._worked(_ANY, _ANY), [thing.word], partners)

    def _screen(self, thing: _Profile, things: list[_Profile]) -> Iterator[tuple[Candidate, int]]:
        """A new thing in each slot of each two-object template, with one plain partner."""
        others = [other.word for other in things if other.word != thing.word]
        if others and self._count((thing.identity, "screened")) == 1:
            partner = min(others[:3], key=lambda word: sum(map(len, self._rare.templates(word))))
            for template in self._templates[2]:
                yield (template, thing.word, partner), 0
                yield (template, partner, thing.word), 1

    def _novel_pairs(self, things: list[_Profile]) -> list[Candidate]:
        pairs_all, candidates = self._effort.pairs_all, list[Candidate]()
        for first, second in itertools.permutations(things, 2):
            templates: list[int] = []
            for slot, thing, partner in ((0, first, second), (1, second, first)):
                own = (partner.is_carried or pairs_all) and self._rare.templates(thing.word)[slot]
                if own and self._is_due((thing.condition, slot, partner.word)):
                    templates += own
            may_pair = first.is_carried or second.is_carried or pairs_all
            if may_pair and self._is_due((first.condition, second.condition)):
                templates += self._worked(_ANY, _ANY)
            candidates += [(template, first.word, second.word) for template in templates]
        return candidates

    def _with_all(self, effective: list[Candidate], things: list[_Profile]) -> Iterator[Candidate]:
        """Where a command works for one thing, it may do more for "all"."""
        for candidate in effective:
            if len(candidate) > 1:
                yield candidate[0], EVERYTHING, *candidate[2:]
        filled = [thing.word for thing in things if thing.is_filled]
        for holder in dict.fromkeys(
            [*(candidate[2] for candidate in effective if len(candidate) == 3), *filled]
        ):
            is_due = self._is_due((EVERYTHING, holder, holder in filled))
            templates = self._templates[2] if is_due else self._worked(EVERYTHING, _ANY)
            yield from ((template, EVERYTHING, holder) for template in templates)

    def _learn(
        self, here: Observation, tried: dict[Candidate, Outcome]
    ) -> tuple[tuple[Candidate, ...], list[Candidate], set[int]]:
        """One candidate per effect; those of them that do more than let time pass, which it
        remembers; and the worlds that come of doing nothing."""
        idle = {here.world, here.idle_world}
        if len(tried) > _COMMON_EFFECT:
            sharing = collections.Counter(outcome.world for outcome in tried.values())
            most = max(_COMMON_EFFECT, len(tried) // 4)
            idle.update(world for world, count in sharing.items() if count > most)
        chosen = one_per_effect(self._info, here, tried)
        effective = [candidate for candidate in chosen if tried[candidate].world not in idle]
        for candidate in effective:
            template, words = candidate[0], candidate[1:]
            if template not in self._worked(*words):
                self._proofs[len(self._proofs)] = candidate
                self._remember(template, words)
                self._remember(template, tuple(w if w == EVERYTHING else _ANY for w in words))
                for slot in range(2) if len(words) == 2 else ():
                    self._rare.record(candidate, slot, None)
        return chosen, effective, idle
