"""A Z-machine story file: its header, text and dictionary (Standard 1.1, sections 11 and 13)."""

import dataclasses
import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hexjax.games.zscii import Charset
from runjax import UserError
from runjax.files import read_bytes, read_text

MAX_STORY_BYTES = 2**20  # twice what the format can address
_MAX_BLORB_BYTES, _MAX_JSON_BYTES = 2**30, 2**26
_HEADER_BYTES = 64
_LENGTH_UNITS = {3: 2, 4: 4, 5: 4, 7: 8, 8: 8}  # by version
_WORD = r"\b(?=\w*[aeiouyAEIOU])(?:[A-Za-z][a-z']{1,14}|[aAI])\b"
_PROSE = re.compile(rf"(?:{_WORD}[.,!?:]? ){{2,}}{_WORD}[.!?]?")


class Entry(NamedTuple):
    """A word of the dictionary, and the three bytes that its compiler gave it."""

    word: str
    flags: int = 0
    first: int = 0
    second: int = 0


@dataclasses.dataclass(frozen=True)
class Story:
    path: Path
    data: bytes = dataclasses.field(repr=False)
    is_whole_file: bool = True
    """False for a story inside a Blorb archive."""

    @functools.cached_property
    def md5(self) -> str:
        """What Jericho knows its games by."""
        return hashlib.md5(self.data, usedforsecurity=False).hexdigest()

    @property
    def bindings(self) -> dict[str, Any]:
        """What Jericho has on this very release: its grammar, walkthrough and seed."""
        return jericho_bindings().get(self.md5, {})

    @property
    def is_known(self) -> bool:
        """Whether Jericho scores it, for which it must read the file itself, by an extension."""
        return bool(self.bindings and self.is_whole_file and self.path.suffix)

    @functools.cached_property
    def is_zil(self) -> bool:
        """Whether it was written in Infocom's language, whose dictionary marks directions and
        adjectives. Inform 6 signs the header, and Inform 5 has no such marks."""
        is_signed = re.fullmatch(rb"\d\.\d\d", self.data[0x3C:0x40])
        return not is_signed and any(entry.flags & 0x30 for entry in self.dictionary.values())

    @property
    def version(self) -> int:
        return self.data[0]

    @property
    def unicode_table(self) -> range:
        """The addresses of its own letters beyond ASCII, if it has a table of them."""
        extension = self.word_at(0x36) if self.version >= 5 else 0
        table = self.word_at(extension + 6) if extension and self.word_at(extension) >= 3 else 0
        return range(table + 1, table + 1 + 2 * self.byte_at(table), 2) if table else range(0)

    @functools.cached_property
    def charset(self) -> Charset:
        charset = Charset(6 if self.version == 3 else 9)
        if extras := "".join(chr(self.word_at(at)) for at in self.unicode_table):
            charset = charset._replace(extras=extras)
        if self.version >= 5 and (table := self.word_at(0x34)):
            own = "".join(charset.letter(self.byte_at(table + place)) for place in range(78))
            charset = charset._replace(alphabets=own[:52] + charset.alphabets[52:54] + own[54:])
        return charset

    @functools.cached_property
    def dictionary(self) -> dict[int, Entry]:
        """By address. Dialog's entries are words alone."""
        at = self.word_at(0x08)
        at += 1 + self.byte_at(at)
        size, count, text = self.byte_at(at), self.word_at(at + 1), 4 if self.version == 3 else 6
        return {
            at: Entry(self.text_at(at, text), *self.data[at + text : at + size][:3])
            for at in (range(at + 3, at + 3 + size * count, size) if size else ())
        }

    @functools.cached_property
    def letters(self) -> str:
        """Beyond ASCII, what a command keeps: what its dictionary uses or has no plain form."""
        used = {letter for entry in self.dictionary.values() for letter in entry.word}
        extras = self.charset.extras
        return "".join(c for c in extras if c.lower() in used or not unicodedata.decomposition(c))

    @property
    def objects_start(self) -> int:
        return self.word_at(0x0A)

    @property
    def globals_start(self) -> int:
        return self.word_at(0x0C)

    @property
    def static_start(self) -> int:
        """Where the writable memory ends."""
        return self.word_at(0x0E)

    def walkthrough(self) -> list[str]:
        """Jericho's commands, or those in the `.json` of a TextWorld game, or none."""
        if commands := self.bindings.get("walkthrough"):
            return commands.split("/")
        if not (path := self.path.with_suffix(".json")).is_file():
            return []
        text = read_text(path, "TextWorld game description", _MAX_JSON_BYTES)
        try:
            return [str(command) for command in json.loads(text)["metadata"]["walkthrough"]]
        except (ValueError, LookupError, TypeError, RecursionError):
            return []  # some other file of that name

    def byte_at(self, address: int) -> int:
        return int.from_bytes(self.data[address : address + 1])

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
            for phrase in _PROSE.findall(self.charset.decode(codes, self._abbreviations))
        ]

    def text_at(self, address: int, size: int = 200) -> str:
        """The short string that begins at an address."""
        return self.charset.decode(next(self._strings(address, size), []), self._abbreviations)

    @functools.cached_property
    def _abbreviations(self) -> list[str]:
        starts = (2 * self.word_at(self.word_at(0x18) + 2 * entry) for entry in range(96))
        return [self.charset.decode(next(self._strings(start, 200), [])) for start in starts]

    def _strings(self, start: int, size: int) -> Iterator[list[int]]:
        """The 5-bit codes of each run of words that ends in one with its top bit set."""
        stretch = self.data[start : start + size]
        words = np.frombuffer(stretch, ">u2", len(stretch) // 2)
        codes = (words[:, None] >> np.array([10, 5, 0]) & 31).ravel().tolist()
        begin = 0
        for end in (3 * np.flatnonzero(words >> 15) + 3).tolist():
            yield codes[begin:end]
            begin = end


def jericho_bindings() -> dict[str, dict[str, Any]]:
    """By MD5."""
    try:
        from jericho.defines import BINDINGS_DICT
    except ImportError:
        raise UserError("text games need Jericho, which runs on Linux, macOS and WSL") from None
    return BINDINGS_DICT


def read_story(path: Path) -> Story:
    """Reads a story file, and refuses one that would end or hang the emulator."""
    magic = _magic(path)
    if magic == b"Glul":
        raise _glulx(path)
    if magic == b"FORM":
        archive = read_bytes(path, "Blorb archive", _MAX_BLORB_BYTES)
        story = Story(path.absolute(), _unpacked(path, archive), is_whole_file=False)
    else:
        story = Story(path.absolute(), read_bytes(path, "story file", MAX_STORY_BYTES))
    size = len(story.data)
    if size < _HEADER_BYTES or story.version not in _LENGTH_UNITS or not _has_tables(story):
        raise UserError(f"{path} is not a Z-machine story; give a .z3, .z4, .z5, .z7 or .z8 file")
    stated = story.word_at(0x1A) * _LENGTH_UNITS[story.version]
    if size < max(stated, story.static_start):
        raise UserError(f"{path} is cut short ({size:,} of {stated:,} bytes); get it again")
    return story


def _magic(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(4)
    except OSError:
        return b""  # `read_bytes` names the cause


def _unpacked(path: Path, archive: bytes) -> bytes:
    """The story among the chunks of a Blorb archive."""
    at = 12
    while (kind := archive[at : at + 4]).strip(b"\0"):
        size = int.from_bytes(archive[at + 4 : at + 8])
        if kind == b"ZCOD":
            return archive[at + 8 : at + 8 + min(size, MAX_STORY_BYTES)]
        if kind == b"GLUL":
            raise _glulx(path)
        at += 8 + size + size % 2
    raise UserError(f"{path} is a Blorb archive with no story in it; give the game's own file")


def _glulx(path: Path) -> UserError:
    return UserError(
        f"{path} is a Glulx game, and Jericho runs only the Z-machine; "
        "give a .z5, .z8 or .zblorb release of it (from TextWorld: `tw-make --format z8`)"
    )


def _has_tables(story: Story) -> bool:
    starts = story.objects_start, story.globals_start
    return all(_HEADER_BYTES <= start < story.static_start for start in starts)
