"""Which words of the text name things that are here, found by examining them."""

import collections
import re
from collections.abc import Iterable
from typing import NamedTuple

from hexjax.games.commands import DIRECTIONS
from hexjax.games.memo import Memo
from hexjax.games.records import GameInfo, Outcome, Plan, State, Try

WORD = re.compile(r"[a-z][a-z0-9]*(?:['-][a-z0-9]+)*")
_SMALL_WORDS = """a an the of and or but to in on at with from is are some all it its him her his
    them you your me my myself self yourself one here there this that which nothing out above below
    inside outside"""
_NEVER_THINGS = {*DIRECTIONS, *DIRECTIONS.values(), *_SMALL_WORDS.split()}
_DETAIL = "*"  # in place of a room's title, for a line that examining printed
_ABSENT = re.compile(
    r"can(?:no|')t see (?:any|that|it|a )|don't see (?:any|that|it|a )|see no such|too dark"
    r"|(?:n't|not) (?:know|recogni[sz]e|understand)\b.{0,12}(?:word|that|sentence|what you)"
    r"|used the word|in the vocabulary|need to (?:use the word|refer to)|not clear what"
    r"|noun missing|isn't one i|what do you want to|only understood|not a verb|multiple objects"
    r"|no verb in|none at all|not sure what|nothing to examine|(?:isn't|is not|aren't) here"
)
_INVENTORY = re.compile(
    r"^.*(?:carrying|holding|empty[ -]handed|you have(?::| nothing)|hands are).*(?:\n.+)*",
    re.I | re.M,
)
_AMBIGUOUS = re.compile(r"(?:which|who)\b.{0,30}do you mean")


class Thing(NamedTuple):
    name: str
    """As the text has it: "brass lantern"."""
    word: str
    """What the parser takes for it here: "lantern". The whole name, if no one word is clear."""
    description: str
    """The first line of what examining it prints."""
    line: str
    """The line of the room's description, the inventory or another thing's that mentions it."""
    is_carried: bool


def inventory_lines(reply: str) -> list[str]:
    """The paragraph that lists what is carried, without whatever else happened that turn."""
    listing = _INVENTORY.search(reply)
    return listing[0].split("\n") if listing else []


class ThingFinder:
    """Remembers which words of a line were worth examining, and examines only those next time."""

    def __init__(self, info: GameInfo) -> None:
        self._length = info.word_length
        self._nouns = info.nouns or frozenset(info.dictionary)
        self._naming_words = self._nouns | info.adjectives
        self.lines: Memo[tuple[tuple[str, str], ...]] = Memo(20_000)
        """The (name, word) pairs that each line gave."""

    def find(self, state: State, score: int, look: str, inventory: str) -> Plan[tuple[Thing, ...]]:
        """The things in sight, those carried first."""
        title, here = look.partition("\n")[0], Try(state, score, ())
        replies: dict[str, str] = {}
        mentions: list[Thing] = []
        # A new score is a cheap sign that a line's words may now mean more.
        lines = [("", line) for line in inventory_lines(inventory)]
        lines += [(f"{title} {score}", line) for line in [*look.split("\n")[1:], title] if line]
        for _ in range(2):  # the second pass finds the drawer that only the desk mentions
            found = yield from self._read(lines, replies, here)
            mentions += [
                Thing(name, word, replies[word].partition("\n")[0], line, not place)
                for (place, line), pairs in found.items()
                for name, word in pairs
            ]
            lines = [(_DETAIL, thing.description) for thing in mentions]

        # Words that examine alike name one thing, unless taking or dropping them differs.
        words = dict.fromkeys(thing.word for thing in mentions)
        sharing = collections.Counter(replies[word] for word in words)
        alike = [word for word in words if sharing[replies[word]] > 1]
        commands = [f"{verb} {word}" for word in alike for verb in ("take", "drop")]
        worlds = [outcome.world for outcome in (yield here._replace(commands=commands))]
        handling = dict(zip(alike, zip(worlds[::2], worlds[1::2], strict=True), strict=True))
        things: dict[tuple, Thing] = {}
        for thing in mentions:
            things.setdefault((replies[thing.word], handling.get(thing.word)), thing)
        return tuple(things.values())

    def _read(
        self, lines: list[tuple[str, str]], replies: dict[str, str], here: Try
    ) -> Plan[dict[tuple[str, str], tuple[tuple[str, str], ...]]]:
        """The (name, word) pairs of each (place, line). It adds what it examines to `replies`."""

        def examine(words: Iterable[str]) -> Plan[None]:
            if fresh := [word for word in dict.fromkeys(words) if word not in replies]:
                outcomes = yield here._replace(commands=[f"examine {word}" for word in fresh])
                replies.update(zip(fresh, map(verdict, outcomes), strict=True))

        known = {key: self.lines.get(key) for key in lines}
        yield from examine(word for pairs in known.values() for _, word in pairs or ())
        unread = [
            key
            for key, pairs in known.items()
            if pairs is None or any(replies[word] in ("", "?") for _, word in pairs)
        ]
        yield from examine(word for _, line in unread for word in self._candidates(line))
        phrases = {key: self._phrases(key[1], replies) for key in unread}
        yield from examine(word for some in phrases.values() for _, word in some)
        for key in unread:
            known[key] = tuple(pair for pair in phrases[key] if replies[pair[1]] not in ("", "?"))
            # What is carried cannot always be examined in the dark, so that is worth asking again.
            if key[0] or known[key] or not key[1].startswith(" "):
                self.lines[key] = known[key]
        return known

    def _candidates(self, line: str) -> list[str]:
        return [
            word
            for word in WORD.findall(line.lower())
            if word[: self._length] in self._naming_words and word not in _NEVER_THINGS
        ]

    def _phrases(self, line: str, replies: dict[str, str]) -> list[tuple[str, str]]:
        """Groups neighbouring words that examine alike: "piece of white paper" is one thing."""
        text, candidates = line.lower(), set(self._candidates(line))
        phrases: list[list[re.Match[str]]] = []
        reply = "?"
        for match in WORD.finditer(text):
            if match[0] not in candidates or not replies[match[0]]:
                continue
            gap = text[phrases[-1][-1].end() : match.start()] if phrases else ""
            own = replies[match[0]]
            if gap in (" ", " of ") and (own == reply or "?" in (own, reply)):
                phrases[-1].append(match)
                reply = reply if own == "?" else own
            else:
                phrases.append([match])
                reply = own
        named = []
        for phrase in phrases:
            while len(phrase) > 1 and phrase[-1][0][: self._length] not in self._nouns:
                phrase.pop()  # "egg encrusted" is an egg
            name = text[phrase[0].start() : phrase[-1].end()]
            clear = [match[0] for match in phrase if replies[match[0]] != "?"]
            nouns = [word for word in clear if word[: self._length] in self._nouns]
            named.append((not nouns, -len(phrase), name, (nouns or clear or [name])[-1]))
        # The best name for a thing comes first: one with a noun, then the longest.
        return [(name, word) for *_, name, word in sorted(named, key=lambda entry: entry[:2])]


def verdict(outcome: Outcome) -> str:
    """The reply if it describes a thing, "?" if the word fits several, and "" if it fits none."""
    opening = outcome.text.lower().partition("\n")[0]
    if outcome.error or _ABSENT.search(opening[:90]):
        return ""
    if _AMBIGUOUS.search(opening):
        return "?"
    return re.sub(r"\A\(.*\)\n+", "", outcome.text)  # "(the brass lantern)" shows a guess
