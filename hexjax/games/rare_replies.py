"""Which things stand out in which templates, judging by the game's replies.

"That doesn't fit the lock" is rare where "That isn't something you can unlock" is common, so it
marks a command that may work in another state, or with another partner.
"""

import collections
import functools
from typing import Any

from hexjax.games.memo import Memo, stable_hash
from hexjax.games.records import GameInfo
from hexjax.games.things import WORD
from hexjax.games.valid_actions import Candidate

_CAPACITY = 50_000
_MAX_REPEATS = 4
_FILLER = frozenset(("a", "an", "the", "some", "of", "is", "are", "it", "they", "them"))
_Mark = tuple[int, int, int]  # template, slot, reply


class RareReplies:
    def __init__(self, info: GameInfo, rare_reply: int) -> None:
        self._cut, self._rare_reply = info.cut, rare_reply
        self._names = info.nouns | info.adjectives
        self._reply_hash = functools.lru_cache(_CAPACITY)(self._hash_reply)
        self.templates = functools.cache(self._templates)
        self._marks: Memo[tuple[_Mark, ...]] = Memo(_CAPACITY)
        """By word."""
        self._counts: Memo[int] = Memo(_CAPACITY)
        """How many words have each mark."""
        self.memos: dict[str, Memo[Any]] = {"marks": self._marks, "replies": self._counts}

    def record(self, candidate: Candidate, slot: int, reply: str) -> None:
        """Records what the word in `slot` got."""
        self.templates.cache_clear()
        word = candidate[1:][slot]
        mark = (candidate[0], slot, self._reply_hash(reply))
        if mark not in (marks := self._marks.peek(word, ())):
            self._counts[mark] = self._counts.peek(mark, 0) + 1
            if self._is_special(mark):
                self._marks[word] = (*marks, mark)

    def _templates(self, word: str) -> tuple[tuple[int, ...], ...]:
        """For each slot, the templates in which the word has stood out."""
        marks = self._marks.peek(word, ())
        special = tuple(filter(self._is_special, marks))
        if len(special) < len(marks):  # a reply that has turned out common stays so
            self._marks[word] = special
        # A reply that a thing gives to any verb says nothing about this one.
        repeats = collections.Counter(mark[2] for mark in special)
        kept = [mark for mark in special if repeats[mark[2]] <= _MAX_REPEATS]
        return tuple(tuple(mark[0] for mark in kept if mark[1] == slot) for slot in range(2))

    def _is_special(self, mark: _Mark) -> bool:
        return self._counts.peek(mark, 0) <= self._rare_reply

    def _hash_reply(self, reply: str) -> int:
        """Equal for replies that differ only in the things they name."""
        words = WORD.findall(reply.lower().partition("\n")[0])
        others = (word for word in words if self._cut(word) not in self._names)
        return stable_hash([word for word in others if word not in _FILLER])
