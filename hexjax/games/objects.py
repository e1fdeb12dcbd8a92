"""The object table (Z-Machine Standard 1.1, section 12). The graph never sees it."""

import collections
import dataclasses
import functools
from collections.abc import Container, Iterator

from hexjax.games.commands import WORD
from hexjax.games.story import Story

PLAYER_NAMES = ("(self object)", "yourself", "cretin", "adventurer", "you", "self")


@dataclasses.dataclass(frozen=True, eq=False)
class ObjectTable:
    """Objects count from 1. An entry is its attributes, then its holder, sibling and child."""

    start: int
    entry_size: int
    attribute_bytes: int
    link_bytes: int
    names: tuple[str, ...]
    """In lower case, by number; 0 is no object."""

    @classmethod
    def of(cls, story: Story) -> "ObjectTable":
        defaults, size, attributes, link = (31, 9, 4, 1) if story.version == 3 else (63, 14, 6, 2)
        start, end, names = story.objects_start + 2 * defaults, story.static_start, [""]
        while start + len(names) * size <= end:  # it has no length, but ends at the properties
            properties = story.word_at(start + len(names) * size - 2)
            end = min(end, properties)
            has_name = story.data[properties : properties + 1] not in (b"", b"\0")
            names.append(story.text_at(properties + 1).lower() if has_name else "")
        return cls(start, size, attributes, link, tuple(names))

    def properties(self, story: Story, number: int) -> Iterator[list[int]]:
        """Each of an object's properties at the opening, as 16-bit words."""
        at = story.word_at(self.start + number * self.entry_size - 2)
        at += 1 + 2 * (story.word_at(at) >> 8)
        while at < story.static_start and (head := story.word_at(at)) >> 8:
            if story.version == 3:
                at, size = at + 1, (head >> 13) + 1
            else:
                at, size = (at + 2, head & 63 or 64) if head >> 15 else (at + 1, (head >> 14) + 1)
            yield [story.word_at(place) for place in range(at, at + size - 1, 2)]
            at += size

    def attributes(self, memory: bytes, number: int) -> int:
        begin = self.start + (number - 1) * self.entry_size
        return int.from_bytes(memory[begin : begin + self.attribute_bytes])

    def holder(self, memory: bytes, number: int) -> int:
        at = self.start + (number - 1) * self.entry_size + self.attribute_bytes
        holder = memory[at] if self.link_bytes == 1 else memory[at] << 8 | memory[at + 1]
        return holder if number and holder < len(self.names) else 0

    def holders(self, memory: bytes, number: int) -> list[int]:
        """What an object is in, the nearest first. The tree may have cycles."""
        chain = [number]
        while (holder := self.holder(memory, chain[-1])) and holder not in chain:
            chain.append(holder)
        return chain[1:]

    @functools.lru_cache(256)  # noqa: B019
    def room(self, memory: bytes, player: int) -> int:
        # Infocom keeps its rooms in one nameless object.
        outermost_first = [*self.holders(memory, player)[::-1], player]
        return next((n for n in outermost_first[:-1] if self.names[n]), outermost_first[0])

    @functools.lru_cache(256)  # noqa: B019
    def around(self, memory: bytes, player: int) -> tuple[int, ...]:
        """Everything in the player's room, however deep."""
        return tuple(n for n in self.inside(memory, self.room(memory, player)) if n != player)

    def inside(self, memory: bytes, holder: int) -> list[int]:
        """All that an object holds, however deep."""
        size, width, count = self.entry_size, self.link_bytes, len(self.names)
        siblings = self.start - size + self.attribute_bytes + width
        found = [holder] if 0 < holder < count else []
        for number in found:
            at = siblings + number * size + width  # its first child
            while 0 < (child := int.from_bytes(memory[at : at + width])) < count:
                if child in found:
                    break
                found.append(child)
                at = siblings + child * size
        return found[1:]

    def named(self, story: Story, naming_words: Container[str]) -> dict[str, list[int]]:
        """By each of those words, the objects that have it in their names. Then, by any word, those
        that list it for the parser, since Inform 7 leaves most names out of the table."""
        named = collections.defaultdict(list)
        for number, name in enumerate(self.names):
            for word in dict.fromkeys(map(story.charset.cut, WORD.findall(name.replace("-", " ")))):
                if word in naming_words:
                    named[word].append(number)
        for number in range(1, len(self.names)):
            for values in self.properties(story, number):
                for address in values if all(value in story.dictionary for value in values) else ():
                    named[story.dictionary[address].word].append(number)
        return dict(named)
