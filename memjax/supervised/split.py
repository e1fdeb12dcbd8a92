"""Which examples each seed holds out for dev, and the batches in which it sees the others."""

import itertools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from memjax.config import FitConfig
from memjax.data.examples import Example, Part
from memjax.data.words import split_words
from runjax.errors import UserError

_SPLIT, _ORDER = range(2)  # a seed's random streams on the host
_LEAST_IN_A_LOWER_GROUP = 500  # each group is compiled apart, which fewer would not repay
_LEAST_STEPS_SAVED = 150_000  # in an epoch
_FEWEST_TEXTS = 10  # of fewer, each many times over, training can spare none


class Split:
    """Each seed holds out its own share of the sequences, with all the examples cut from them.

    Args:
        lengths: [E] steps. Examples of similar length form a group, and are batched together.
        sequences: [E], the index of the first example of each one's sequence; by default, its own.
    """

    def __init__(
        self, lengths: np.ndarray, config: FitConfig, sequences: np.ndarray | None = None
    ) -> None:
        sequences = np.arange(len(lengths)) if sequences is None else sequences
        divide = _by_saving if config.words_per_step > 1 else _by_halving
        self._groups = list(divide(lengths, np.arange(len(lengths)), 2 * config.batch_size))
        self._lengths, self._sequences, self._config = lengths, sequences, config
        if self._held_out(count := len(set(sequences))) >= count:
            raise UserError(
                f"the examples come from {count} sequence{'s' * (count > 1)}, too few to hold "
                "some out for dev; give more, or cut a long one into several"
            )

    def dev(self, seed: int) -> np.ndarray:
        firsts = (group[self._sequences[group] == group] for group in self._groups)
        shuffled = (_shuffled(each, seed, _SPLIT) for each in firsts)
        held = np.concatenate([each[: self._held_out(len(each))] for each in shuffled])
        return np.flatnonzero(np.isin(self._sequences, held))

    def train(self, seed: int) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self._lengths)), self.dev(seed))

    def batches(
        self, seeds: np.ndarray, epoch: int, priorities: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """[seeds, B] examples, weights that are zero where a last batch is filled up, and steps.

        Each example comes once, or else in proportion to its [seeds, E] priority within its group.
        """
        size, batches, devs = self._config.batch_size, [], list(map(self.dev, seeds))
        for group in self._groups:
            # The seeds share each step, so one with a few more or fewer examples skips or repeats.
            count = len(group) - self._held_out(len(group))
            orders, weights = np.zeros((2, len(seeds), -(-count // size) * size), int)
            for at, (seed, dev) in enumerate(zip(seeds, devs, strict=True)):
                own = _shuffled(group, seed, _SPLIT)
                own = _shuffled(own[~np.isin(own, dev)], seed, _ORDER, epoch)
                if priorities is not None and len(own):
                    ends = priorities[at, own].cumsum(dtype=float)
                    drawn = ends.searchsorted((np.arange(len(own)) + 0.5) * ends[-1] / len(own))
                    own = _shuffled(own[drawn], seed, _ORDER, epoch)
                orders[at] = np.resize(own if len(own) else group, orders.shape[1])
                weights[at, :count] = len(own) > 0
            for part in (slice(start, start + size) for start in range(0, count, size)):
                steps = int(self._lengths[group].max())
                batches.append((orders[:, part], weights[:, part].astype(np.float32), steps))
        for at in np.random.default_rng(epoch).permutation(len(batches)):
            yield batches[at]

    def _held_out(self, count: int) -> int:
        return max(1, round(self._config.dev_share * count))


def _shuffled(examples: np.ndarray, *stream: int) -> np.ndarray:
    return np.random.default_rng(stream).permutation(examples)


def _by_halving(lengths: np.ndarray, rest: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    """For an LSTM, whose steps are dear: each group is about half as long as the one before."""
    while len(rest):
        longest = np.sort(lengths[rest])[::-1]
        floor = min(longest[0] / 2, longest[:fewest][-1])
        is_mostly_padding = longest[0] > 8 * floor
        is_lower = lengths[rest] < floor
        if is_mostly_padding:
            is_lower[np.argsort(lengths[rest], kind="stable")[:-fewest]] = True
        least = max(_LEAST_IN_A_LOWER_GROUP, len(lengths) / 5)
        is_lower &= is_lower.sum() >= (fewest if is_mostly_padding else least)
        yield rest[~is_lower]
        rest = rest[is_lower]


def _by_saving(lengths: np.ndarray, members: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    """Where steps are cheap beside compiling: cuts only where that saves much padding."""
    members = members[np.argsort(lengths[members], kind="stable")]
    cuts = np.arange(fewest, len(members) - fewest + 1)
    saved = cuts * (lengths[members[-1]] - lengths[members[cuts - 1]])
    if saved.max(initial=0) < _LEAST_STEPS_SAVED:
        yield members
    else:
        for part in np.split(members, [cuts[saved.argmax()]]):
            yield from _by_saving(lengths, part, fewest)


def unseen(examples: Sequence[Example], seen: Sequence[Example]) -> list[Example]:
    """Those whose inputs are not those of any in `seen`, whatever their labels."""

    def inputs(example: Example) -> int:
        parts = _contents(example.parts)
        asked = len(parts) - len(example.choices or ())  # the order of choices does not matter
        return hash((len(example.chunks), *parts[:asked], frozenset(parts[asked:])))

    known = set(map(inputs, seen))
    return [example for example in examples if inputs(example) not in known]


def sequences_of(examples: Sequence[Example]) -> np.ndarray:
    """[E], for each example the index of the first that was cut from the same sequence.

    Where no `sequence` is named, that is one with the same chunks, or one that goes on from them.
    """
    chunks = {at: _contents(e.chunks) for at, e in enumerate(examples) if e.sequence is None}
    ordered = sorted(set(chunks.values()), reverse=True)  # each is just after one that continues it
    whole = {each: each for each in ordered}
    for longer, start in itertools.pairwise(ordered):
        if longer[: len(start)] == start:
            whole[start] = whole[longer]
    if len(set(whole.values())) < _FEWEST_TEXTS:
        chunks = {}
    keys = (
        whole[chunks[at]] if at in chunks else e.sequence or at for at, e in enumerate(examples)
    )
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(key, at) for at, key in enumerate(keys)])


def _contents(parts: Sequence[Part]) -> tuple[bytes, ...]:
    """Equal for parts that the model cannot tell apart."""
    return tuple(
        " ".join(split_words(part)).encode() if isinstance(part, str) else part.tobytes()
        for part in parts
    )
