"""Where a mistake may lie, and what the player might have typed there.

Each guess has a *cost*: the odds against it, up to a common factor. Costs multiply.
"""

import collections
import difflib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hexjax.explain.causes.edits import Playthrough
from hexjax.explain.causes.symptoms import Turn, is_move, is_not_understood, nouns
from hexjax.games import Observation, Playable
from hexjax.games.commands import DIRECTIONS, SLOT, fill, spelled_out, with_whole_verb
from hexjax.games.things import WORD, Thing

_REACH = 300  # steps from a mistake to the first sign of it
_CROWD, _CROWDED = 10, 4  # steps, and failures among them
_VERBS = {
    0.5: ("take",),
    1: ("open",),
    2: ("light", "turn on"),
    3: ("move", "push", "pull", "wear", "search", "read", "examine", "enter"),
    5: ("drop", "close", "turn off", "turn", "look under", "talk to", "eat", "put", "insert"),
}
"""The commonest, by cost."""
_COSTS = {verb: cost for cost, verbs in _VERBS.items() for verb in verbs}
_LINKS = "put in, put on, give to, unlock with, attack with, show to, throw at, cut with, tie to"
_PAIRS = [f"{verb} {SLOT} {link} {SLOT}" for verb, link in map(str.split, _LINKS.split(","))]
_ANSWERS = ("yes", "no", "1", "2", "3", "")
_STALE = 4  # for a thing that neither the last turn nor this command mentions


class Guess(NamedTuple):
    cost: float
    about: list[str]
    """The nouns that may tie it to a failure."""
    commands: Iterable[str]


class Suspicion:
    """How far each step is from a failure that matters.

    Players try much that fails and does no harm. A mistake shows where failures begin to crowd.
    """

    def __init__(self, played: Playthrough) -> None:
        own, self._naming = played.own, collections.defaultdict(list)
        self._here = np.full(len(own), 2 / (len(own) + _CROWD))  # it may show only in the score
        self._weights, self._most = self._here.copy(), 1.5 / self._here[0]
        is_blocked = [turn.has_failed and turn.is_blocked for turn in own]
        crowds = (sum(is_blocked[at : at + _CROWD]) for at in range(len(own)))
        self.is_plain = own[-1].is_harm or max(crowds) >= _CROWDED
        """Whether something has plainly gone wrong."""
        for at, turn in enumerate(own):
            if not turn.has_failed:
                continue
            earlier = sum(is_blocked[max(at - _CROWD, 0) : at])
            onset = 1 + max(sum(is_blocked[at + 1 : at + 1 + _CROWD]) - earlier, 0)
            weight = onset / (1 + sum(is_blocked[:at]) + earlier) ** 0.5 / (2 - is_blocked[at])
            self._here[at] = 3 if turn.is_harm else weight
            if not is_not_understood(turn.after.text):  # or nothing earlier would have helped
                self._weights[at] = self._here[at]
                for noun in nouns(turn.command):
                    self._naming[noun].append(at)
        self._costs = functools.cache(self._find_costs)

    def costs(self, step: int, about: Iterable[str] = ()) -> list[float]:
        """Of an edit at `step`, if nothing has come of it before each step from there on."""
        return self._costs(step, frozenset(self._naming.keys() & about))

    def _find_costs(self, step: int, about: frozenset[str]) -> list[float]:
        weights = np.append(self._here[step], self._weights[step + 1 : step + _REACH])
        distances = np.arange(len(weights))
        named = [at - step for noun in about for at in self._naming[noun]]
        distances[[at for at in named if 0 < at < len(weights)]] = 1
        costs = np.minimum((1 + distances) / weights, self._most)
        return np.minimum.accumulate(costs[::-1])[::-1].tolist()


def mentions(turn: Turn) -> set[str]:
    return {*WORD.findall(f"{turn.command} {turn.after.text}".lower())}


class Guesser:
    """Commands that might have been played before a step, or in its place."""

    def __init__(self, game: Playable, played: Playthrough) -> None:
        self._game, self._own = game, played.own
        templates = [with_whole_verb(template, game.templates) for template in game.templates]
        self._slots = [[each for each in templates if each.count(SLOT) == n] for n in range(3)]
        self._verbs = [*dict.fromkeys(template.partition(" ")[0] for template in templates)]
        parsed = [turn for turn in played.own if not is_not_understood(turn.after.text)]
        self._typed = {turn.command.lower(): nouns(turn.command) for turn in parsed}
        self._nouns = [*dict.fromkeys(each[-1] for each in self._typed.values() if each)]

    def guesses(self, step: int, seen: Observation, last: Turn) -> Iterator[Guess]:
        fresh, turn = mentions(last), self._own[step]
        known = fresh | {*WORD.findall(f"{seen.look} {seen.inventory}".lower())}
        fresh.update(nouns(turn.command))
        near = self._own[max(step - 3, 0) : step + _CROWD]
        yield Guess(0.5, [], [each.command for each in near if each.has_failed and each.is_blocked])
        yield Guess(1, [], [self._game.idle, last.command])
        own = (Guess(1, n, [each]) for each, n in self._typed.items() if n and known.issuperset(n))
        others = self._from_grammar(seen, known) if self._verbs else self._valid(seen, turn)
        for cost, about, commands in itertools.chain(own, others):
            yield Guess(
                cost * (_STALE if about and fresh.isdisjoint(about) else 1), about, commands
            )
        if self._verbs and (turn.is_inert or turn.has_failed) and nouns(turn.command):
            yield from self._rewordings(step, seen, known)

    def _valid(self, seen: Observation, turn: Turn) -> Iterator[Guess]:
        for command, *_ in self._game.valid_actions_all([seen])[0]:
            is_rewording = turn.has_failed and may_replace(turn, command)
            cost = 0.2 if is_rewording else _COSTS.get(command.partition(" ")[0], 1)
            yield Guess(cost, nouns(command), [command])

    def _from_grammar(self, seen: Observation, known: set[str]) -> Iterator[Guess]:
        bare, single, double = self._slots
        yield Guess(0.7, [], DIRECTIONS.values())
        yield Guess(2, [], ["in", "out", "enter", "exit", *filter(known.__contains__, bare)])
        yield Guess(10 if seen.awaits == "command" else 0.2, [], _ANSWERS)
        yield Guess(12, [], bare)
        tools = [thing.word for thing in seen.things if thing.is_carried]
        names = {thing.name: _name(thing) for thing in seen.things}
        unlisted = known.difference(*map(str.split, names))  # such as what a search turns up
        names |= {noun: noun for noun in self._nouns if noun in unlisted}
        for whole, name in names.items():
            about, pairs = whole.split(), [(name, tool) for tool in tools if tool != name]
            for cost, verbs in _VERBS.items():
                yield Guess(cost, about, [f"{verb} {name}" for verb in verbs])
            yield Guess(10, about, _filled(_PAIRS, pairs))
            yield Guess(20, about, _filled(single, [(name,)]))
            yield Guess(150, about, _filled(double, pairs))

    def _rewordings(self, step: int, seen: Observation, known: set[str]) -> Iterator[Guess]:
        """With another verb, or another last word."""
        turn, around = self._own[step], self._own[max(step - 3, 0) : step + 4]
        rest, head = turn.command.partition(" ")[2], turn.command.rpartition(" ")[0]
        cost, about = 1 if turn.has_failed else _STALE, nouns(turn.command)
        yield Guess(0.5 * cost, about, [f"{verb} {rest}" for verb in _COSTS])
        yield Guess(3 * cost, about, (f"{verb} {rest}" for verb in self._verbs))
        for thing in seen.things:
            words = thing.name.split()
            yield Guess(0.5 * cost, about + words, [f"{head} {w}" for w in (_name(thing), *words)])
        typed = " ".join(each.command for each in around).split()
        yield Guess(0.5 * cost, about, [f"{head} {word}" for word in typed])
        read = known.union(*map(mentions, self._own[max(step - _CROWD, 0) : step]))
        yield Guess(3 * cost, about, (f"{head} {word}" for word in sorted(read)))
        yield Guess(4 * cost, about, (f"{head} {noun}" for noun in self._nouns))


def may_replace(turn: Turn, command: str) -> bool:
    """Whether the player may have meant `command` by what was typed."""
    old, new = spelled_out(turn.command), spelled_out(command)
    are_moves, are_bare = [is_move(old), is_move(new)], " " not in old + new and not turn.is_inert
    are_choices = all(are_moves) or (are_bare and not any(are_moves))
    is_slip = turn.has_failed and difflib.get_close_matches(old, [new], cutoff=0.75)
    shares_verb = old.split()[:1] == new.split()[:1]
    is_akin = are_choices or is_slip or shares_verb or {*nouns(old)} & {*nouns(new)}
    return turn.is_own and old != new and bool(is_akin)


def _name(thing: Thing) -> str:
    """Such as "lamp"; but "trap door", where "door" would not do."""
    return thing.word if thing.name.endswith(thing.word) else thing.name


def _filled(templates: Sequence[str], fillings: Sequence[Sequence[str]]) -> Iterator[str]:
    orders = (order for words in fillings for order in itertools.permutations(words))
    return (fill(template, order) for order in orders for template in templates)
