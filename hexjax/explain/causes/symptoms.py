"""What shows that an episode went wrong: commands that failed, and loops."""

import dataclasses
import functools
import re
from collections.abc import Hashable, Sequence

from hexjax.games import Outcome
from hexjax.games.commands import DIRECTIONS, direction_of, spelled_out
from hexjax.games.records import LOSSES
from hexjax.games.things import WORD

_MOVING = re.compile(r"(?:in|out|enter|exit|leave|go|climb)\b")
_SMALL_WORDS = """the and all any some with from into onto under over off out for about through
    behind inside around using that this them her him myself self"""
_NO_NOUNS = {*_SMALL_WORDS.split(), *DIRECTIONS.values()}
# The stock replies of Infocom's and Inform's parsers.
_NOT_UNDERSTOOD = re.compile(
    r"(?:n't|not) (?:know|recogni[sz]e|understand)\b.{0,12}(?:word|that|sentence|what you)"
    r"|used the word|in the vocabulary|noun missing|isn't one i|only understood|not a verb"
    r"|no verb in|beg your pardon|not something you need to refer|too many nouns"
)
_REFUSED = re.compile(
    r"can(?:no|')t (?:see (?:any|that|it|a )|go |do that)|don't see (?:any|that|it|a )|see no such"
    r"|too dark to|(?:do not|don't) have (?:that|the|a|any)"
    r"|(?:n't|not) (?:holding|carrying|got)(?! anything)"
    r"|(?:is|are|it's|seems to be) (?:locked|closed)\.|which .{0,30}do you mean|what do you want to"
)
_OBSERVING = re.compile(
    r"(?:examine|look|inventory|wait|read|listen|smell|search|ask|tell|talk|score|diagnose"
    r"|verbose|help|again)\b"
)
_OPENING = 100  # characters of a reply
_LOOP, _LEAST_LOOP = re.compile(r"(.{1,12}?)\1{2,}", re.S), 6


@dataclasses.dataclass(frozen=True)
class Turn:
    before: Outcome
    command: str
    after: Outcome
    is_own: bool = False
    """Whether the command is the player's, and no edit."""

    @property
    def gain(self) -> int:
        return self.after.score - self.before.score

    @property
    def is_inert(self) -> bool:
        return self.after.world == self.before.world

    @property
    def is_harm(self) -> bool:
        is_cut_short = self.after.ending == "ended" and not self.gain
        return self.after.ending in LOSSES or self.gain < 0 or is_cut_short

    @property
    def is_blocked(self) -> bool:
        """Whether it made sense to the parser, and plainly could not be carried out."""
        text, goes_nowhere = self.after.text, bool(direction_of(self.command)) and self.is_inert
        return not is_not_understood(text) and (goes_nowhere or is_refused(text))

    @functools.cached_property
    def has_failed(self) -> bool:
        """Whether the player's command did harm, was refused, or was an action in vain."""
        is_in_vain = self.is_inert and not _OBSERVING.match(spelled_out(self.command))
        is_bad = self.is_harm or is_in_vain or is_refused(self.after.text)
        return self.is_own and is_bad and self.gain <= 0


def first_line(reply: str) -> str:
    return reply.partition("\n")[0]


def nouns(command: str) -> list[str]:
    """The words after its verb that may name a thing."""
    return [w for w in WORD.findall(command.lower())[1:] if len(w) > 2 and w not in _NO_NOUNS]


def is_move(command: str) -> bool:
    return bool(direction_of(command) or _MOVING.match(command.lower()))


@functools.lru_cache(4096)
def is_not_understood(reply: str) -> bool:
    return not reply or bool(_NOT_UNDERSTOOD.search(reply[:_OPENING].lower()))


@functools.lru_cache(4096)
def is_refused(reply: str) -> bool:
    """Whether the game says that the command cannot be carried out, or makes no sense."""
    opening = first_line(re.sub(r"\A\(.*\)\n+", "", reply))[:_OPENING].lower()
    return is_not_understood(reply) or bool(_REFUSED.search(opening))


def longest_loop(steps: Sequence[Hashable]) -> tuple[int, int, int] | None:
    """The start, length and period of the longest stretch of three rounds or more of a cycle."""
    letters = {step: chr(at) for at, step in enumerate(steps)}
    loops = _LOOP.finditer("".join(map(letters.__getitem__, steps)))
    loop = max(loops, key=lambda each: len(each[0]), default=None)
    return (
        (loop.start(), len(loop[0]), len(loop[1])) if loop and len(loop[0]) >= _LEAST_LOOP else None
    )
