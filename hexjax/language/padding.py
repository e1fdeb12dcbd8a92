"""Sequences of many lengths as batches of a few shapes, so that little is compiled or wasted."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

Tokens = Mapping[str, np.ndarray]
"""One sequence, as [T] arrays by name. It has "ids", and its batch also a "mask"."""
_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768)


def padded_length(length: int, limit: int) -> int:
    return min(next((size for size in _LENGTHS if size >= length), limit), limit)


def by_padded_length(sequences: Sequence[Tokens], limit: int) -> dict[int, list[int]]:
    """The indices of the sequences that are padded to each length."""
    groups = collections.defaultdict(list)
    for index, sequence in enumerate(sequences):
        groups[padded_length(len(sequence["ids"]), limit)].append(index)
    return dict(sorted(groups.items()))


def pad(sequences: Sequence[Tokens], rows: int, length: int) -> dict[str, np.ndarray]:
    """[rows, length] arrays that end in zeros, and the "mask" of the real tokens."""
    batch = {name: np.zeros((rows, length), array.dtype) for name, array in sequences[0].items()}
    mask = np.zeros((rows, length), bool)
    for row, sequence in enumerate(sequences):
        mask[row, : len(sequence["ids"])] = True
        for name, array in sequence.items():
            batch[name][row, : len(array)] = array
    return batch | {"mask": mask}
