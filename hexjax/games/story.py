"""A Z-machine story file: its checks and its text (Z-Machine Standard 1.1, sections 3 and 11)."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from runjax import UserError
from runjax.files import read_bytes

MAX_STORY_BYTES = 2**20  # twice what the format can address
_HEADER_BYTES = 64
_LENGTH_UNITS = {3: 2, 4: 4, 5: 4, 7: 8, 8: 8}  # by version
_ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    " \n0123456789.,!?_#'\"/\\-:()",
)
_WORD = r"\b(?=\w*[aeiouyAEIOU])(?:[A-Za-z][a-z']{1,14}|[aAI])\b"
_PROSE = re.compile(rf"(?:{_WORD}[.,!?:]? ){{2,}}{_WORD}[.!?]?")


@dataclasses.dataclass(frozen=True)
class Story:
    path: Path
    data: bytes = dataclasses.field(repr=False)

    @functools.cached_property
    def md5(self) -> str:
        """What Jericho knows its games by."""
        return hashlib.md5(self.data, usedforsecurity=False).hexdigest()

    @property
    def version(self) -> int:
        return self.data[0]

    def word_at(self, address: int) -> int:
        return int.from_bytes(self.data[address : address + 2])

    def prose(self) -> list[str]:
        """The phrases that the file holds, for training a vocabulary.

        Strings lie among the code with no index, so every stretch that could be one is decoded,
        and what does not read like words is left out.
        """
        return [
            phrase
            for start in (_HEADER_BYTES, _HEADER_BYTES + 1)
            for codes in self._strings(start, len(self.data))
            if len(codes) > 6
            for phrase in _PROSE.findall(_decode(codes, self._abbreviations))
        ]

    def text_at(self, address: int) -> str:
        """The short string that begins at an address."""
        return _decode(next(self._strings(address, 200), []), self._abbreviations)

    @functools.cached_property
    def _abbreviations(self) -> list[str]:
        starts = (2 * self.word_at(self.word_at(0x18) + 2 * entry) for entry in range(96))
        return [_decode(next(self._strings(start, 200), []), []) for start in starts]

    def _strings(self, start: int, size: int) -> Iterator[list[int]]:
        """The 5-bit codes of each run of words that ends in one with its top bit set."""
        stretch = self.data[start : start + size]
        words = np.frombuffer(stretch, ">u2", len(stretch) // 2)
        codes = (words[:, None] >> np.array([10, 5, 0]) & 31).ravel().tolist()
        begin = 0
        for end in (3 * np.flatnonzero(words >> 15) + 3).tolist():
            yield codes[begin:end]
            begin = end


def _decode(codes: list[int], abbreviations: list[str]) -> str:
    text, alphabet, rest = [], 0, iter(codes)
    for code in rest:
        if code == 0:
            text.append(" ")
        elif code <= 3:
            entry = 32 * (code - 1) + next(rest, 0)
            text.append(abbreviations[entry] if abbreviations else "")
        elif code == 6 and alphabet == 2:
            text.append(chr(32 * next(rest, 0) + next(rest, 0)))
        elif code >= 6:
            text.append(_ALPHABETS[alphabet][code - 6])
        alphabet = code - 3 if code in (4, 5) else 0
    return "".join(text)


def read_story(path: Path) -> Story:
    """Reads a story file, and refuses one that would end or hang the emulator."""
    story = Story(path.absolute(), read_bytes(path, "story file", MAX_STORY_BYTES))
    size = len(story.data)
    if story.data.startswith(b"FORM"):
        raise UserError(f"{path} is a Blorb archive; extract the .z5 or .z8 story file from it")
    if size < _HEADER_BYTES or story.version not in _LENGTH_UNITS or not _has_tables(story):
        raise UserError(f"{path} is not a Z-machine story; give a .z3, .z4, .z5, .z7 or .z8 file")
    stated = story.word_at(0x1A) * _LENGTH_UNITS[story.version]
    if size < max(stated, story.word_at(0x0E)):
        raise UserError(f"{path} is cut short ({size:,} of {stated:,} bytes); get it again")
    return story


def _has_tables(story: Story) -> bool:
    objects, globals_, writable_end = (story.word_at(field) for field in (0x0A, 0x0C, 0x0E))
    return min(objects, globals_) >= _HEADER_BYTES and max(objects, globals_) < writable_end
