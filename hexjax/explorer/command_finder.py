"""Finding commands that work: quickly in a novel state, and thoroughly when progress stalls."""

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from hexjax.explorer.chance import reseeded
from hexjax.explorer.walking import WAIT, Node, Walker
from hexjax.explorer.words import Words
from hexjax.explorer.world_model import WorldModel
from hexjax.games import Action, Observation
from hexjax.games.commands import SLOT
from hexjax.games.memo import as_tuples, stable_hash
from hexjax.games.rare_replies import RareReplies
from hexjax.games.records import Plan, Try
from hexjax.games.snapshots import moved_to, object_of
from hexjax.games.valid_actions import (
    Candidate,
    Tried,
    one_per_effect,
    probe,
    templates_with,
    with_unmentioned,
)

_LUCKY_SEEDS, _WEAPONS = 8, 6
_RARE = 2  # so many things may share a reply that is rare
_PLACED = 2  # things in or on a room's own, beyond which its arrangements are too many


class CommandFinder:
    """Each way of finding adds its commands to the world model, and says whether any was new."""

    def __init__(self, walker: Walker, world_model: WorldModel) -> None:
        self._walker, self._world_model = walker, world_model
        self.words = Words(walker.game)
        self._info, self._called = self.words.info, walker.snapshotter.called
        self._templates = [templates_with(walker.game.info, slots) for slots in range(3)]
        self.covered: dict[Hashable, None] = {}
        """What has been probed, and needs no second go."""
        self._replies = RareReplies(self._info, _RARE)
        self._probed: dict[int, tuple[str, ...]] = {}
        """The words that have been tried in every template, by their object or else their room."""

    def is_new(self, before: Node, node: Node) -> bool:
        """Whether this is the first sight of the room, or of a thing in its present condition."""
        here = node.snapshot
        sights: list[tuple] = [("thing", n, n in here.carried) for n in sorted(here.nearby)]
        if before.room == here.room:
            sights += [("gone", n) for n in sorted(before.snapshot.nearby - here.nearby)]
        local = {0, here.room, *here.nearby, *before.snapshot.nearby}
        sights += [("mark", each) for each in sorted(here.changes) if object_of(each) in local]
        sights += [("spell", spell, here.room) for spell in self._prepared(node)]
        return bool(self._uncovered([("room", here.room), *sights]))

    def is_unusual(self, node: Node) -> bool:
        """Whether something is in this room for the first time."""
        return bool(self._uncovered((node.room, number) for number in sorted(node.snapshot.nearby)))

    def find_quickly(self, node: Node) -> Plan[bool]:
        """Among the game's valid actions, the words that have been read, and the commands that
        once got a rare reply, such as "The lever will not budge"."""
        game, tried = self._walker.game, Tried()
        here = yield from self._observe(node)
        self.words.listen(here.look)
        is_new = self._keep(node, (yield from game.plan_valid_actions(here)))
        yield from self._try_words(node, here, 0, tried)
        yield from probe(self._info, here, self._rarely_answered(node), tried)
        return (yield from self._keep_effective(node, here, tried)) or is_new

    def find_thoroughly(self, node: Node, depth: int) -> Plan[bool]:
        """Among all templates, with the things and topics that this depth has not yet tried."""
        here = yield from with_unmentioned(self._info, (yield from self._observe(node)))
        tried = Tried()
        yield from self._try_words(node, here, depth, tried)
        topics = yield from self.words.topics(here, tried)
        asked = [key[1:] for key in self._uncovered((depth, *topic) for topic in topics)]
        singles, pairs = self._singles(node, here), self._pairs(here) if depth > 1 else ()
        alone = zip(self._templates[0])
        yield from probe(self._info, here, [*asked, *alone, *singles, *pairs], tried)
        descriptions = {thing.description for thing in here.things}
        for each, reply in ((each, tried[each]) for each in singles):
            is_description = reply.text.partition("\n")[0] in descriptions
            if reply.world in (here.world, here.idle_world) and not is_description:
                self._replies.record(each, 0, reply.text)
        return (yield from self._keep_effective(node, here, tried))

    def is_rearranged(self, node: Node, depth: int) -> bool:
        """Whether the room's own things are, all together, as this depth has not yet seen them."""
        here, first_holders = node.snapshot, self._walker.snapshotter.first_holders
        own = {number for number in here.nearby if first_holders[number] == here.room}
        placed = [change for change in here.changes if moved_to(change) in own]
        flipped = [each for each in here.changes if object_of(each) in own and not moved_to(each)]
        changes = sorted(flipped + placed)
        key = "arranged", depth, stable_hash(here.room, changes)
        return bool(depth and changes and len(placed) <= _PLACED and self._uncovered([key]))

    def find_weapons(self, node: Node) -> Plan[bool]:
        """Among the uses of each thing that is new to a dangerous room, for any that ends a foe.

        A foe acts when the player waits. A blow that misses looks like any idle command, so each
        is tried under several seeds.
        """
        before, snapshotter = node.snapshot, self._walker.snapshotter
        if not (new := self._uncovered(("tool", node.room, n) for n in sorted(before.carried))):
            return False
        here = yield from with_unmentioned(self._info, (yield from self._observe(node)))
        things, found, told = here.things, [], ""
        for state in reseeded(node.state, _LUCKY_SEEDS):
            told += (yield Try(state, node.score, [WAIT]))[0].text.lower()
        objects = {thing.word: self._called(thing.word, before) for thing in things}
        at_home = (w for w, n in objects.items() if n and snapshotter.first_holders[n] == node.room)
        foes = {word: objects[word] for word in at_home if word in told}
        tools = [word for word, number in objects.items() if ("tool", node.room, number) in new]
        candidates: list[Candidate] = [*itertools.product(self._templates[2], foes, tools)]
        candidates += itertools.product(self._templates[1], foes)
        actions = [Action.of(self._info, candidate) for candidate in candidates]
        for state in reseeded(node.state, _LUCKY_SEEDS):
            outcomes = yield Try(state, node.score, [a.command for a in actions], keep_states=True)
            for action, seen in zip(actions, outcomes, strict=True):
                after = snapshotter.take(seen.state) if seen.state and not seen.ending else before
                if after.room == before.room and foes[action.words[0]] not in after.nearby:
                    found.append(action)
        return self._keep(node, dict(collections.Counter(found).most_common(_WEAPONS)))

    def to_json(self) -> dict[str, Any]:
        return {name: memo.to_json() for name, memo in self._replies.memos.items()} | {
            "covered": list(self.covered.items()),
            "probed": list(self._probed.items()),
            "words": self.words.to_json(),
        }

    def load_json(self, saved: dict[str, Any]) -> None:
        self.covered, self._probed = (dict(as_tuples(saved[k])) for k in ("covered", "probed"))
        self.words.load_json(saved["words"])
        for name, memo in self._replies.memos.items():
            memo.load_json(saved[name])

    def _observe(self, node: Node) -> Plan[Observation]:
        """Without what only a description names: a scroll's spell is a word, and no thing."""
        seen = yield from self._walker.game.plan_observation(None, node.outcome)
        things = (thing for thing in seen.things if thing.line in seen.look + seen.inventory)
        return dataclasses.replace(seen, things=tuple(things))

    def _keep_effective(self, node: Node, here: Observation, tried: Tried) -> Plan[bool]:
        """Those with an effect that no known command has."""
        idle = {here.world, here.idle_world}
        if not any(outcome.world not in idle for outcome in tried.values()):
            return False
        known = [command for _, command in self._world_model.options(node.snapshot)]
        idle.update(outcome.world for outcome in (yield Try(here.state, here.score, known)))
        effective = {each: outcome for each, outcome in tried.items() if outcome.world not in idle}
        for outcome in effective.values():
            self.words.listen(outcome.text)
        chosen = one_per_effect(self._info, here, effective)
        self.words.note(each for each in chosen if self._is_unseen(each[-1]))
        return self._keep(node, [Action.of(self._info, candidate) for candidate in chosen])

    def _keep(self, node: Node, actions: Iterable[Action]) -> bool:
        world_model = self._world_model
        known = {command for _, command in world_model.options(node.snapshot)}
        new = [a for a in actions if a.command not in known and self._is_spelt(a)]
        for command, template, words in new:
            objects = [self._called(word, node.snapshot) for word in words]
            is_spoken = (template, *words[:-1]) in self.words.proven and not any(objects)
            world_model.add(0 if is_spoken else node.room, command, objects)
        return bool(new)

    def _is_spelt(self, action: Action) -> bool:
        """Whether a policy can say it: each slot stands free, and takes one dictionary word."""
        info, words = self._info, action.words
        are_known = all(info.cut(w) in self.words.dictionary and " " not in w for w in words)
        return are_known and info.templates[action.template].split().count(SLOT) == len(words)

    def _uncovered(self, keys: Iterable[Any]) -> list[Any]:
        fresh = [key for key in keys if key not in self.covered]
        self.covered.update(dict.fromkeys(fresh))
        return fresh

    def _is_unseen(self, word: str | int) -> bool:
        """Whether it names objects that have never been in sight, such as a spell."""
        numbers = self._info.named.get(self._info.cut(str(word)), ())
        return bool(numbers) and not any(("seen", number) in self.covered for number in numbers)

    def _prepared(self, node: Node) -> list[str]:
        """The last command's object, if that is no thing, as in "learn frotz"."""
        last = node.path[-1].split()[1:] if node.path and self.words.proven else []
        return list(filter(self._is_unseen, last))

    def _try_words(self, node: Node, here: Observation, depth: int, tried: Tried) -> Plan[None]:
        """Reads the things here, and tries on them the verbs that no template has."""
        words, things = self.words, [thing.word for thing in here.things]
        self._uncovered(("seen", self._called(w, node.snapshot)) for w in things)
        unread = self._uncovered(("read", t.word, t.description, depth) for t in here.things)
        readings = [f"{verb} {key[1]}" for key in unread for verb in ("examine", "read")]
        for outcome in (yield Try(here.state, here.score, readings)):
            words.listen(outcome.text)
        yield from words.learn(here, tried)
        verbs = [verb for verb, is_verb in words.verbs.items() if is_verb]
        uses = [each for verb in verbs for each in words.uses(verb, things)]
        rooms = [node.room if len(each) == 2 else 0 for each in uses]  # a word alone, in each room
        keys = self._uncovered((depth, *each) for each in zip(rooms, uses, strict=True))
        candidates = [key[2] for key in keys]
        for stem in words.proven:
            candidates += [(*stem, word) for word in words.read if self._is_unseen(word)]
        candidates += [each for spell in self._prepared(node) for each in words.uses(spell, things)]
        yield from probe(self._info, here, candidates, tried)

    def _rarely_answered(self, node: Node) -> Iterator[Candidate]:
        for number in (node.room, *sorted(node.snapshot.nearby)):
            for word in self._probed.get(number, ()):
                yield from ((template, word) for template in self._replies.templates(word)[0])

    def _singles(self, node: Node, here: Observation) -> list[Candidate]:
        """Each template with each thing that is new."""
        singles: list[Candidate] = []
        for word in (thing.word for thing in here.things):
            number = self._called(word, node.snapshot) or node.room
            if word not in self._probed.get(number, ()):
                self._probed[number] = (*self._probed.get(number, ()), word)
                singles += [(template, word) for template in self._templates[1]]
        return singles

    def _pairs(self, here: Observation) -> Iterator[Candidate]:
        pairs = itertools.permutations(here.things, 2)
        usable = ((a.word, b.word) for a, b in pairs if a.is_carried or b.is_carried)
        for one, other in self._uncovered(usable):
            yield from ((template, one, other) for template in self._templates[2])
