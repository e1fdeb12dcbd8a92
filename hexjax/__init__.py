"""HEX-RL: agents that play text games, build a knowledge graph and explain their commands.

The names below load on first use, so importing the package is quick and starts no JAX.
"""

from typing import TYPE_CHECKING

from runjax import DivergedError, UserError
from runjax.lazy import on_first_use

if TYPE_CHECKING:
    from hexjax.experiment import demo, train
    from hexjax.explain import evaluate
    from hexjax.finetuning import Tuned, finetune_actions, finetune_qa
    from hexjax.games import Game
    from hexjax.knowledge import play
    from hexjax.learning.benchmark import Benchmark, bench
    from hexjax.learning.config import A2CConfig, EvaluateConfig, ModelConfig, TrainConfig
    from hexjax.learning.training import Summary, TrainedAgent, load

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
    "Tuned",
    "UserError",
    "bench",
    "demo",
    "evaluate",
    "finetune_actions",
    "finetune_qa",
    "load",
    "play",
    "train",
]
__getattr__, __dir__ = on_first_use(
    __name__,
    {
        "experiment": ["demo", "train"],
        "explain": ["evaluate"],
        "finetuning": ["Tuned", "finetune_actions", "finetune_qa"],
        "games": ["Game"],
        "knowledge": ["play"],
        "learning.benchmark": ["Benchmark", "bench"],
        "learning.config": ["A2CConfig", "EvaluateConfig", "ModelConfig", "TrainConfig"],
        "learning.training": ["Summary", "TrainedAgent", "load"],
    },
)
