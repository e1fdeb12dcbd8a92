"""The sizes of a DNC. No JAX is imported here."""

import dataclasses
from typing import Literal

from runjax.errors import UserError
from runjax.settings import require_at_least, require_range, require_types


@dataclasses.dataclass(frozen=True)
class DNCConfig:
    """Sizes and wiring of a DNC."""

    hidden_size: int = 128
    """Units of the controller."""
    cells: int = 50
    """Rows of the memory."""
    word_size: int = 32
    """Width of a row; with hops, of each of its `hops + 1` blocks."""
    read_heads: int = 1
    """Reads made at each step."""
    feedback: bool = False
    """Give the controller the previous step's reads."""
    bypass_dropout: float = 0.2
    """Dropout between the controller and the output, which pushes learning towards the memory."""
    time_scale: float = 10.0
    """About how many steps the slowest controller units remember for before training."""
    read_strength: float | None = 0.0
    """Initial bias of the heads' strengths. A higher one is sharper. None lets `fit` choose."""
    input_columns: int = 0
    """Columns of a row that hold a linear map of the step's input alone, and that keys ignore."""
    hops: int | None = 0
    """Chained reads of each head; 0 is the paper's single read. None lets `fit` choose."""
    controller: Literal["lstm", "feedforward"] | None = "lstm"
    """A feedforward one carries nothing from step to step. None lets `fit` choose."""
    write_dropout: float = 0.0
    """Share of the steps that store nothing in training, so that absence is no evidence."""

    _restart_reads = True  # no setting; see migrations.py

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "hidden_size", "cells", "word_size", "read_heads", "time_scale")
        require_range(self, 1, 2**16, "hidden_size", "word_size", "read_heads")
        require_range(self, 1, 2**24, "cells")
        require_at_least(self, 0, "read_strength", "input_columns")
        require_range(self, 0, 64, "hops")
        if self.input_columns >= self.word_size:
            raise UserError(
                f"input_columns must be below word_size {self.word_size}, got {self.input_columns}"
            )
        for name in ("bypass_dropout", "write_dropout"):
            if not 0 <= (share := getattr(self, name)) < 1:
                raise UserError(f"{name} must be at least 0 and below 1, got {share}")

    @property
    def row_size(self) -> int:
        """W, the width of a whole row."""
        return self.word_size * (1 + (self.hops or 0))

    @property
    def read_size(self) -> int:
        """The width of what a head returns."""
        return self.word_size * (2 if self.hops else 1)
