"""Lines of metrics as TensorBoard's files, which Weights & Biases reads too."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from runjax.errors import UserError
from runjax.files import expanded


class TensorBoard:
    """A callback for training. Use it in a `with` block, so that its last lines are written."""

    def __init__(self, folder: str | Path) -> None:
        if not importlib.util.find_spec("tensorboardX"):
            raise UserError('TensorBoard needs an extra: pip install "hexmem[tensorboard]"')
        self._folder = expanded(folder)
        self._writer: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def __call__(self, line: Mapping[str, object]) -> None:
        from tensorboardX import SummaryWriter

        # Opened late, since a run refuses a folder that holds other files. A resumed run logs
        # some steps again, and `purge_step` hides the earlier lines for them.
        step = line["env_steps"]
        self._writer = self._writer or SummaryWriter(str(self._folder), purge_step=step)
        for name, value in line.items():
            if isinstance(value, int | float):
                self._writer.add_scalar(name, value, step)
