"""Text as rows of phrase ids, from which the device makes token ids and the host sentences."""

import functools
import itertools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hexjax.envs.vocabulary import WholeWords
from hexjax.games.commands import SLOT
from hexjax.worlds.arrays import ABSENT, at, locate, squeeze
from hexjax.worlds.commands import Command
from hexjax.worlds.house import DIRECTIONS, YOU, Catalogue, House, of


def say(phrases: ArrayLike, where: ArrayLike = True) -> Array:
    """A flat row of the `phrases`, with `ABSENT` for those that are not said."""
    return jnp.where(where, phrases, ABSENT).ravel()


class Phrasebook:
    """Every phrase of a game. Add them all before the first use of `tokeniser` or `tokens`."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}

    def add(self, pattern: str, *choices: Sequence[str]) -> np.ndarray:
        """The ids of `pattern.format(...)`, with an axis for each of the `choices`."""
        texts = (" ".join(pattern.format(*words).split()) for words in itertools.product(*choices))
        ids = [self._ids.setdefault(text, len(self._ids)) if text else ABSENT for text in texts]
        return np.array(ids, np.int32).reshape([len(words) for words in choices])

    @functools.cached_property
    def phrases(self) -> list[str]:
        return list(self._ids)

    @functools.cached_property
    def tokeniser(self) -> WholeWords:
        return WholeWords(self.phrases)

    @functools.cached_property
    def _spellings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tokens of all the phrases end to end, and each phrase's start and length."""
        spelt = list(map(self.tokeniser.encode, self.phrases))
        lengths = np.array(list(map(len, spelt)), np.int32)
        return np.concatenate(spelt, dtype=np.int32), np.cumsum(lengths) - lengths, lengths

    def sentences(self, row: np.ndarray) -> str:
        return " ".join([self.phrases[phrase] for phrase in row[row != ABSENT].tolist()])

    def tokens(self, texts: Sequence[Array], size: int) -> tuple[Array, Array, Array]:
        """[size] the texts' tokens end to end, how many each has, and whether some did not fit."""
        spellings, starts, lengths = self._spellings
        phrases, indices, overflows = squeeze(texts, size // 3)  # on average they are longer
        own_lengths = at(np.append(0, lengths), phrases + 1)
        phrase, offset = locate(own_lengths, size)
        is_real = jnp.arange(size) < own_lengths.sum()
        places = at(at(np.append(0, starts), phrases + 1), phrase) + offset
        borders = np.cumsum([0, *map(len, texts)])[:, None]
        ends = jnp.sum(own_lengths * (indices < borders), axis=1)
        tokens = is_real * at(spellings, is_real * places)
        return tokens, jnp.diff(jnp.minimum(ends, size)), overflows | (ends[-1] > size)


class Narrator:
    """Tells of a house. `labels` [P, 2] name each portable thing within a list, and at its end."""

    def __init__(self, book: Phrasebook, kinds: Catalogue, templates: Sequence[str]) -> None:
        names, add = kinds.entities, book.add
        self._room = add("You are in the {}.", names)
        self._holds = add("The {} holds:", names)
        self._empty = add("The {} is empty.", names)
        self._holds[kinds.containers] = add("The open {} holds:", names)[kinds.containers]
        self._empty[kinds.containers] = add("The open {} is empty.", names)[kinds.containers]
        self._holds[kinds.rooms], self._empty[kinds.rooms] = add("On the floor you see:"), ABSENT
        self._holds[YOU], self._empty[YOU] = add("You carry:"), add("You carry nothing.")
        self._holds[kinds.nowhere] = self._empty[kinds.nowhere] = ABSENT
        self._closed = add("The {} is closed.", names)
        self._ways = add("The {1} {0} leads {2}.", names, ("open", "closed"), DIRECTIONS)
        self._ways[kinds.nowhere] = add("An exit leads {}.", DIRECTIONS)
        parts = [[*template.split(SLOT), ""] for template in templates]
        self._verbs = add("{} {}", [part[0] for part in parts], kinds.words)
        self._ends = add("{} {}", [part[1] for part in parts], kinds.words)

    def look(self, house: House, labels: Array) -> Array:
        holders = jnp.append(house.furniture_here(), house.room)
        exits, doors = house.ways()
        ways = at(self._ways, doors, at(house.is_closed, doors).astype(int), np.arange(4))
        room, is_way = at(self._room, house.room), exits != house.catalogue.nowhere
        return jnp.concatenate([say(room), self._lists(house, holders, labels), say(ways, is_way)])

    def inventory(self, house: House, labels: Array) -> Array:
        return self._lists(house, jnp.array([YOU]), labels)

    def command(self, command: Command) -> Array:
        verb, first, second = command
        return jnp.stack([at(self._verbs, verb, first), at(self._ends, verb, second)])

    def _lists(self, house: House, holders: Array, labels: Array) -> Array:
        """For each of the `holders`, a heading and then all that it shows."""
        things, is_closed = house.catalogue.portables, at(house.is_closed, holders)
        shows = ~is_closed & (holders != house.catalogue.nowhere)
        is_listed = shows[:, None] & (of(house.place, things) == holders[:, None])
        last = jnp.max(is_listed * things, axis=1)
        items = jnp.where(things == last[:, None], labels[:, 1], labels[:, 0])
        headings = jnp.where(last > 0, at(self._holds, holders), at(self._empty, holders))
        headings = jnp.where(is_closed, at(self._closed, holders), headings)
        return jnp.column_stack([headings, jnp.where(is_listed, items, ABSENT)]).ravel()
