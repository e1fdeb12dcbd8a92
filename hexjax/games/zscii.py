"""A story's letters, as 5-bit Z-characters (Z-Machine Standard 1.1, section 3)."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyz"
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    "\0\n0123456789.,!?_#'\"/\\-:()"  # its first place marks an escape to ZSCII
)
EXTRAS = "äöüÄÖÜß»«ëïÿËÏáéíóúýÁÉÍÓÚÝàèìòùÀÈÌÒÙâêîôûÂÊÎÔÛåÅøØãñõÃÑÕæÆçÇþðÞÐ£œŒ¡¿"
_FIRST_EXTRA = 155
_LOST = "\N{REPLACEMENT CHARACTER}"


class Charset(NamedTuple):
    word_length: int = 9
    """How many Z-characters of a word the dictionary keeps."""
    alphabets: str = ALPHABETS
    extras: str = EXTRAS
    """What ZSCII has beyond ASCII."""

    def letter(self, zscii: int) -> str:
        extra = zscii - _FIRST_EXTRA
        return chr(zscii) if extra < 0 else self.extras[extra : extra + 1] or _LOST

    def decode(self, codes: Iterable[int], abbreviations: Sequence[str] = ()) -> str:
        text, alphabet, rest = [], 0, iter(codes)
        for code in rest:
            if code == 0:
                text.append(" ")
            elif code <= 3:
                entry = 32 * (code - 1) + next(rest, 0)
                text.append(abbreviations[entry] if abbreviations else "")
            elif code == 6 and alphabet == 2:
                high, low = next(rest, 0), next(rest, None)
                text.append(_LOST if low is None else self.letter(32 * high + low))
            elif code >= 6:
                text.append(self.alphabets[26 * alphabet + code - 6])
            alphabet = code - 3 if code in (4, 5) else 0
        return "".join(text)

    @functools.lru_cache(2**15)  # noqa: B019
    def cut(self, word: str) -> str:
        """What the dictionary keeps of a word. A letter takes one, two or four Z-characters."""
        room = self.word_length
        for at, letter in enumerate(word):
            place = self.alphabets.find(letter)
            size = 1 if 0 <= place < 26 or letter == " " else 2 if place > 0 else 4
            if size > room:
                return word[:at] + _LOST * (room > 1)  # an escape that is cut short
            room -= size
        return word
