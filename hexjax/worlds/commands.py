"""The commands that can be played now, as a bit for each word and way of using it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hexjax.worlds.arrays import ABSENT, at, bits_of, count_bits, pack, set_bits, unpack

ITS_PLACE = 127  # as a second word: whatever holds the first


class Command(NamedTuple):
    verb: Array  # [] a template
    first: Array  # [] an entity, or 0
    second: Array  # []


class Offer(NamedTuple):
    """Some forms of command, each with any of the `firsts`. The other three fields broadcast."""

    verbs: ArrayLike
    firsts: ArrayLike  # [X] a mask
    seconds: ArrayLike = 0
    where: ArrayLike = True


class Admissible(NamedTuple):
    forms: Array  # [at most 32] a packed verb and second word
    bits: Array  # [W] for each first word, the forms that it can take
    places: Array  # [W]

    @classmethod
    def of(cls, offers: Sequence[Offer], places: Array) -> "Admissible":
        forms: list[Array] = []
        bits = jnp.zeros(len(places), jnp.uint32)
        for verbs, firsts, seconds, where in offers:
            own = pack(verbs, 0, seconds)
            mask = bits_of(where) if np.ndim(where) else jnp.uint32(2 ** len(own) - 1) * where
            bits |= jnp.where(jnp.asarray(firsts)[: len(bits)], mask << sum(map(len, forms)), 0)
            forms.append(own)
        return cls(jnp.concatenate(forms), bits, places)

    def total(self) -> Array:
        return count_bits(self.bits).sum()

    def actions(self, size: int, start: ArrayLike = 0) -> Array:
        """[size, 3] from the `start`-th on, and rows of -1 past the last."""
        first, form, exists = set_bits(self.bits, size, start)
        packed = self._filled(at(self.forms, form * exists), first)
        return unpack(jnp.where(exists, packed, ABSENT))

    def allows(self, command: Command) -> Array:
        is_form = self._filled(self.forms, command.first) == pack(*command)
        return bits_of(is_form) & at(self.bits, command.first) > 0

    def _filled(self, forms: Array, first: Array) -> Array:
        holder = (forms & 255 == ITS_PLACE) * (at(self.places, first) - ITS_PLACE)
        return forms + (first << 8) + holder
