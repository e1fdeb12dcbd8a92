"""Keeping the games that are to be played or explained out of a language model's tuning data."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from hexjax.games import Game, find_game
from hexjax.games.walkthroughs import play_walkthrough
from runjax import UserError

# CALM's training script leaves out these ClubFloyd sessions, as transcripts of Jericho's games.
_JERICHO_SESSIONS = re.compile(
    r"clubfloyd_(20080601|20090402|20090904|20100903|20160401|20160701|20161102|20170104)", re.I
)
_NUMERALS = {"i": "1", "ii": "2", "iii": "3"}
_KNOWN_STEPS = 60  # of a walkthrough
_PHRASE_WORDS = 10
_LEAST_PHRASES = 30  # more than a banner or the stock replies of a shared library give


def names_in(label: str) -> set[str]:
    """The names that a file name or title may stand for: "Zork I.txt" and "zork_1" have zork1."""
    words = [_NUMERALS.get(word, word) for word in re.findall(r"[a-z]+|\d+", label.lower())]
    runs = ("".join(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words)))
    return {label, Path(label).stem, *runs}


def is_excluded(label: str, texts: Iterable[str], exclude: Collection[str]) -> bool:
    """Whether a file or SQuAD article is named in `exclude`, or has the text of a game that is.

    Args:
        texts: read only if the label does not settle it. A game's text is known if it is at hand.
    """
    if not exclude:
        return False
    if _JERICHO_SESSIONS.search(label) or names_in(label) & {*exclude, *map(str.lower, exclude)}:
        return True
    own = _phrases(texts)
    for name in exclude if len(own) >= _LEAST_PHRASES else ():
        with contextlib.suppress(UserError):  # it is not at hand
            if len(own & _phrases_of(find_game(name))) >= _LEAST_PHRASES:
                return True
    return False


@functools.lru_cache(64)
def _phrases_of(story: Path) -> set[int]:
    texts = []
    with contextlib.suppress(UserError), Game(story, valid_actions="off") as game:
        texts.append(game.start().text)  # all that a game with no walkthrough gives
        texts += [seen.text for seen in itertools.islice(play_walkthrough(game), _KNOWN_STEPS)]
    return _phrases(texts)


def _phrases(texts: Iterable[str]) -> set[int]:
    split = (re.findall(r"[a-z]+", text.lower()) for text in set(texts))
    return {
        hash(tuple(words[at : at + _PHRASE_WORDS]))
        for words in split
        for at in range(len(words) - _PHRASE_WORDS + 1)
    }
