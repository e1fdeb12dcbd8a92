"""The kind of folder that `hexjax train` writes. No JAX."""

import dataclasses
from typing import Any

from hexjax.config.explorer import ExplorerConfig
from hexjax.config.training import A2CConfig, ModelConfig, TrainConfig, completed
from runjax import runs

WEIGHTS_ONLY = "weights_only"
# How a run was trained if it does not record a setting.
_UNRECORDED = TrainConfig(
    model=ModelConfig(grounded=False, distant_facts=False, roles=0),
    a2c=A2CConfig(least_supervision=1, validity_weight=0, coverage_weight=0, fade_power=2),
    explorer=ExplorerConfig(instructions_per_step=10**12),
)
KIND = runs.Kind("hexjax train", dataclasses.asdict(completed(_UNRECORDED, is_story=True)))


def without_foreign_names(recorded: TrainConfig) -> TrainConfig:
    """A run's settings, less the names of its user's parts, since those are never imported."""
    foreign = (
        key for key in ("agent", "reward", "optimiser") if ":" in str(getattr(recorded, key))
    )
    return dataclasses.replace(recorded, **{key: getattr(TrainConfig, key) for key in foreign})


def curve_titles(lines: list[dict[str, Any]]) -> dict[str, str]:
    """By name, those of the metrics that show how a run went."""
    titles = {
        "search_score": "Best score in the search",
        "rooms": "Rooms found",
        "mean_score": "Game score, last 100 episodes",
        "valid_share": "Share of commands that are valid",
    }
    return dict([pair for pair in titles.items() if not lines or pair[0] in lines[0]][:2])
