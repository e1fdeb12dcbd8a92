"""How stories say that they are over, and in what way."""

import re

from hexjax.games.records import Ending

_BANNER = re.compile(r"\*{3,} *([^*\n]+?) *\*{3,}")
_PLAYER = r"\b(?:you|i|we)(?:'ve|'re|'m| have| are| am| were| been)*"
_WORDS: dict[Ending, re.Pattern[str]] = {
    "death": re.compile(rf"{_PLAYER} (?:died?|dead|killed|perished)\b"),
    "defeat": re.compile(rf"{_PLAYER} (?:lost|lose|failed|defeated)\b"),
    "victory": re.compile(rf"{_PLAYER} w[oi]n\b(?!')|^victory\b|victorious|congratulat"),
}
# Without a banner, only a sentence that ends so: "you have lost your hat" is no defeat.
_PLAIN = re.compile(rf"{_PLAYER} \w+(?= the game[.!]|[.!])")
_CLOSING_LENGTH = 600  # of a last question, with a status line after it


def tells_of_death(reply: str) -> bool:
    """Even a game that brings the player back has been lost, as in Jericho."""
    return "***" in reply and "you have died" in map(str.lower, _BANNER.findall(reply))


def may_be_last(reply: str, wants_key: bool) -> bool:
    """Whether it reads like a story's last words. A menu for keys may have a banner too."""
    if "restart" in reply[-_CLOSING_LENGTH:].lower():
        return True
    return "***" in reply and not wants_key and bool(_BANNER.search(reply))


def told_ending(reply: str) -> Ending | None:
    """By the closing words, or by the offer of amusing things, which only winners get."""
    text = reply.lower()
    for words in reversed(_BANNER.findall(text) or _PLAIN.findall(text[-_CLOSING_LENGTH // 2 :])):
        for ending, pattern in _WORDS.items():
            if pattern.search(words):
                return ending
    return "victory" if "AMUSING" in reply[-_CLOSING_LENGTH:] else None
