"""The same training step in pytorch-dnc, a full DNC. Both it and PyTorch are optional."""

import importlib.metadata
from collections.abc import Callable

import numpy as np

from memjax.bench.config import BenchConfig


def pytorch_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in ("torch", "dnc")}


def pytorch_training_step(
    config: BenchConfig, inputs: np.ndarray, labels: np.ndarray, read_at: np.ndarray
) -> Callable[[], float]:
    """One Adam step on the CPU for [B, T, F] inputs. Raises ImportError without the packages."""
    import torch
    from dnc import DNC

    model = DNC(
        input_size=config.width,
        hidden_size=config.hidden_size,
        num_layers=1,
        num_hidden_layers=1,
        nr_cells=config.cells,
        cell_size=config.width,
        read_heads=config.read_heads,
        batch_first=True,
    )
    head = torch.nn.Linear(config.width, 1)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], 1e-4)
    batch, answers = torch.from_numpy(inputs), torch.from_numpy(labels).long()

    def step() -> float:
        optimizer.zero_grad()
        outputs, _ = model(batch, (None, None, None), reset_experience=True)
        logits = head(outputs[:, read_at.tolist()])[..., 0]
        loss = torch.nn.functional.cross_entropy(logits, answers)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
