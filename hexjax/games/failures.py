"""Which commands need not be tried again, because they failed here and nothing is new.

New is meant as in width-based search: a state is novel for its room
if it has some feature that the room has not been searched with. The features are each attribute
of every object, whether it is in the room or carried, the watched variables, the score and each
line of the room's description. Dropped things multiply states without end, but not features.
"""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from hexjax.games.memo import Memo
from hexjax.games.observation import Observation
from hexjax.games.records import GameInfo
from hexjax.games.valid_actions import Candidate, Found

_CAPACITY, _LISTS = 100_000, 10_000
_RECHECK_PERIOD = 16  # one familiar world in so many, for commands that need two things at once


class Failures:
    def __init__(self, info: GameInfo) -> None:
        self._info, table = info, info.objects
        spare = bytes(table.entry_size - table.attribute_bytes)
        rows = (
            mask.to_bytes(table.attribute_bytes) + spare for mask in info.lasting_attributes[1:]
        )
        self._attributes = int.from_bytes(mask := b"".join(rows))
        self._table = slice(table.start, table.start + len(mask))
        self._bits: Memo[tuple[str, str]] = Memo(_CAPACITY)
        """By room, in hexadecimal: the bits that have ever been set, and those that always were."""
        self._values: Memo[bool] = Memo(_CAPACITY)
        self._results: Memo[tuple[int, int]] = Memo(_CAPACITY)
        """By room and the conditions of the objects: as bits, the templates that have been tried,
        and those that have ever worked."""
        self._lists: Memo[tuple] = Memo(_LISTS)
        """By all that is in a room: the valid actions, or nothing if they have differed."""
        self.memos: dict[str, Memo[Any]] = {
            "feature_bits": self._bits,
            "feature_values": self._values,
            "results": self._results,
            "local_lists": self._lists,
        }

    def is_familiar(self, here: Observation) -> bool:
        """Notes the state's features, and says whether failures here may be taken as known."""
        info, memory, room = self._info, here.state.memory, self._info.room(here.state)
        bits = int.from_bytes(memory[self._table]) & self._attributes
        places = 0
        for number in info.nearby(here.state):
            holder = info.objects.holder(memory, number)
            places |= (1 if holder == info.player else 2 if holder == room else 4) << 3 * number
        bits = bits << 3 * len(info.objects.names) | places
        known = self._bits.peek(room)
        ever, always = (int(known[0], 16), int(known[1], 16)) if known else (0, -1)
        is_novel = bits | ever != ever or bits & always != always
        if is_novel:
            self._bits[room] = f"{bits | ever:x}", f"{bits & always:x}"
        values = [
            here.score,
            zlib.crc32(bytes(memory[address] for address in info.watched)),
            *map(zlib.crc32, here.look.encode().split(b"\n")),
        ]
        for value in values:
            if not self._values.peek((room, value)):
                self._values[room, value] = is_novel = True
        return bool(room) and not is_novel and here.world % _RECHECK_PERIOD > 0

    def recall(self, here: Observation) -> Found | None:
        """The list that was found whenever the room, and all in it, was just as it is now."""
        known = self._lists.get(self._room_hash(here))
        return Found(*known) if known else None

    def remember(self, here: Observation, found: Found, is_revised: bool = False) -> None:
        known = self._lists.get(key := self._room_hash(here), found)
        is_steady = known and (is_revised or known[0] == found.candidates)
        self._lists[key] = found if is_steady else ()

    def _room_hash(self, here: Observation) -> int:
        """A hash of the room and all in it, and of what a passing turn would change."""
        info, is_eventful = self._info, here.idle_world != here.world
        room = info.room(here.state)
        objects = (room, info.player, *info.nearby(here.state)) if room else ()
        condition = info.objects.condition(here.state.memory, objects, info.lasting_attributes)
        return hash((condition, zlib.crc32(here.look.encode()), is_eventful and here.idle_world))

    def without_failed(
        self, room: int, conditions: Mapping[str, int], candidates: Iterable[Candidate]
    ) -> list[Candidate]:
        """Those that have not been tried in this room, with their objects as they are, or that
        have worked. `conditions` is a hash of the state of each word's object."""
        kept, words, failed = [], None, 0
        for candidate in candidates:
            if candidate[1:] != words:  # they come in runs
                words = candidate[1:]
                tried, worked = self._results.peek((room, *map(conditions.get, words)), (0, 0))
                failed = tried & ~worked
            if not failed >> candidate[0] & 1:
                kept.append(candidate)
        return kept

    def record(
        self, room: int, conditions: Mapping[str, int], results: Mapping[Candidate, bool]
    ) -> None:
        for candidate, has_worked in results.items():
            key, bit = (room, *map(conditions.get, candidate[1:])), 1 << candidate[0]
            tried, worked = self._results.peek(key, (0, 0))
            self._results[key] = tried | bit, (worked | bit) if has_worked else worked
