"""Novelty as in width-based search (Lipovetzky and Geffner, 2012), room by room.

A state is novel if it has a feature that its room has not been seen with. The features are each
attribute of every object, whether it is in the room or carried, the watched variables, the score
and each line of the room's description. Dropped things multiply states, but not features.
"""

import zlib

from hexjax.games.memo import Memo
from hexjax.games.observation import Observation
from hexjax.games.records import GameInfo

_CAPACITY = 100_000


class Novelty:
    def __init__(self, info: GameInfo) -> None:
        self._info, table = info, info.objects
        spare = bytes(table.entry_size - table.attribute_bytes)
        mask = b"".join(
            bits.to_bytes(table.attribute_bytes) + spare for bits in info.lasting_attributes[1:]
        )
        self._attributes = int.from_bytes(mask)
        self._table = slice(table.start, table.start + len(mask))
        self.bits: Memo[tuple[str, str]] = Memo(_CAPACITY)
        """By room, in hexadecimal: the bits that have ever been set, and those that always were."""
        self.values: Memo[bool] = Memo(_CAPACITY)

    def note(self, here: Observation) -> bool:
        """Notes a state's features, and says whether any was new. With no room, it always is."""
        info, memory, room = self._info, here.state.memory, self._info.room(here.state)
        bits = int.from_bytes(memory[self._table]) & self._attributes
        bits <<= 3 * len(info.objects.names)
        for number in info.nearby(here.state):
            holder = info.objects.holder(memory, number)
            bits |= (1 if holder == info.player else 2 if holder == room else 4) << 3 * number
        ever, always = (int(text, 16) for text in self.bits.peek(room, ("0", "-1")))
        if is_novel := bits | ever != ever or bits & always != always:
            self.bits[room] = f"{bits | ever:x}", f"{bits & always:x}"
        texts = info.variables(here.state), *here.look.encode().split(b"\n")
        for value in (here.score, *map(zlib.crc32, texts)):
            if not self.values.peek((room, value)):
                self.values[room, value] = is_novel = True
        return is_novel or not room
