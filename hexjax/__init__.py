"""HEX-RL: agents that play text games, build a knowledge graph and explain their commands.

The names below load on first use, so importing the package is quick and starts no JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hexjax.experiment import demo, train
    from hexjax.explain import evaluate
    from hexjax.games import Game
    from hexjax.knowledge import play
    from hexjax.learning.benchmark import Benchmark, bench
    from hexjax.learning.config import A2CConfig, EvaluateConfig, ModelConfig, TrainConfig
    from hexjax.learning.training import Summary, TrainedAgent, load
    from runjax import DivergedError, UserError

__all__ = [
    "A2CConfig",
    "Benchmark",
    "DivergedError",
    "EvaluateConfig",
    "Game",
    "ModelConfig",
    "Summary",
    "TrainConfig",
    "TrainedAgent",
    "UserError",
    "bench",
    "demo",
    "evaluate",
    "load",
    "play",
    "train",
]
_HOMES = {
    "hexjax.experiment": ("demo", "train"),
    "hexjax.explain": ("evaluate",),
    "hexjax.games": ("Game",),
    "hexjax.knowledge": ("play",),
    "hexjax.learning.benchmark": ("Benchmark", "bench"),
    "hexjax.learning.config": ("A2CConfig", "EvaluateConfig", "ModelConfig", "TrainConfig"),
    "hexjax.learning.training": ("Summary", "TrainedAgent", "load"),
    "runjax": ("DivergedError", "UserError"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'hexjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
