"""Examples as padded arrays of rows in a table of steps.

Axes: E examples, T steps of the chunks, C chunks, K branches (the choices, or else one),
S steps of a branch, U rows of the table, L words of a step, V vectors, F features.
"""

import numpy as np
from flax import struct

PADDING = 0
"""The table's row, and vector, of zeros. It is also the query, the last step of every branch."""


class StepTable(struct.PyTreeNode):
    """What each distinct step is made of: a word, several of one chunk, or a row of an array."""

    vectors: np.ndarray  # [V, F]
    members: np.ndarray  # [U, L], places in `vectors`, padded at the end
    shares: np.ndarray  # [V], of the training sentences that hold each word


class Sequences(struct.PyTreeNode):
    """NumPy arrays on the host, or a batch of them inside a compiled function."""

    rows: np.ndarray  # [E, T], padded at the end
    chunk_ids: np.ndarray  # [E, T], -1 for padding
    branch_rows: np.ndarray  # [E, K, S], padded at the start: the question, a choice, the query
    has_branch: np.ndarray  # [E, K]
    labels: np.ndarray  # [E], the right class or choice, or -1; or a standardised number, or NaN

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def lengths(self) -> np.ndarray:
        """[E] real steps of the chunks."""
        return (self.chunk_ids >= 0).sum(axis=-1)

    @property
    def has_chunk(self) -> np.ndarray:
        """[E, C], for examples with none of their chunks removed."""
        counts = self.chunk_ids.max(axis=-1) + 1
        return np.arange(counts.max()) < counts[:, None]

    @property
    def cells_needed(self) -> int:
        """For the DNC's fast path: the longest chunks, and the longest branch."""
        return int(self.lengths.max()) + self.branch_rows.shape[-1]

    def take(self, indices: np.ndarray, steps: int | None = None) -> "Sequences":
        """Some examples, with `steps` as T if it is given. It must not cut any of them."""
        steps = steps or self.rows.shape[-1]
        more = [(0, 0)] * np.ndim(indices) + [(0, max(0, steps - self.rows.shape[-1]))]
        return Sequences(
            np.pad(self.rows[indices, :steps], more),
            np.pad(self.chunk_ids[indices, :steps], more, constant_values=-1),
            self.branch_rows[indices],
            self.has_branch[indices],
            self.labels[indices],
        )

    def keep_steps(self, kept: np.ndarray) -> "Sequences":
        """Only the steps where the [E, T] mask is True, moved to the front."""
        order = np.argsort(~kept, axis=1, kind="stable")
        return self.replace(
            rows=np.take_along_axis(np.where(kept, self.rows, PADDING), order, 1),
            chunk_ids=np.take_along_axis(np.where(kept, self.chunk_ids, -1), order, 1),
        )

    def sum_by_chunk(self, by_step: np.ndarray) -> np.ndarray:
        """[E, T] numbers as [E, C] sums."""
        sums = np.zeros(self.has_chunk.shape)
        example, step = np.nonzero(self.chunk_ids >= 0)
        np.add.at(sums, (example, self.chunk_ids[example, step]), by_step[example, step])
        return sums
