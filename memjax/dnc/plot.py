"""The picture of reads and writes, as in Graves et al. (2016)."""

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from runjax.errors import UserError
from runjax.figures import Figure


def draw_trace(write_weights: ArrayLike, read_weights: ArrayLike) -> Figure:
    """From [T, N] and [Q, R, N] weights. Cells beyond the last one written are left out."""
    writes, reads = np.asarray(write_weights, float), np.asarray(read_weights, float)
    if (writes.ndim, reads.ndim) != (2, 3):
        raise UserError("plot the trace of one whole sequence, such as trace[0] of a batch")
    in_use = np.flatnonzero(writes.any(axis=0)).max(initial=0) + 1
    panels = {"write": writes} | {f"read {head}": reads[:, head] for head in range(reads.shape[1])}
    figure = Figure(figsize=(min(3.6 * len(panels), 14), 3.2), layout="constrained")
    for ax, (title, weights) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        image = ax.imshow(weights[:, :in_use].T, "Blues", vmin=0, origin="lower", aspect="auto")
        ax.set(title=title, xlabel="step" if len(weights) == len(writes) else "read", ylabel="cell")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(image, ax=ax, location="bottom")
    return figure
