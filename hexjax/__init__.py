"""HEX-RL: agents that play text games, build a knowledge graph and explain their commands.

The names below load on first use, so importing the package is quick and starts no JAX.
"""

from typing import TYPE_CHECKING

from runjax import DivergedError, UserError
from runjax.lazy import on_first_use

if TYPE_CHECKING:
    from hexjax.comparing import Compared, compare
    from hexjax.experiment import demo, train
    from hexjax.explain import evaluate
    from hexjax.explain.config import CompareConfig
    from hexjax.exploring.config import ExplorerConfig
    from hexjax.finetuning import Tuned, finetune_actions, finetune_qa
    from hexjax.games import Game
    from hexjax.knowledge import play
    from hexjax.learning.benchmark import Benchmark, bench
    from hexjax.learning.config import A2CConfig, EvaluateConfig, ModelConfig, QConfig, TrainConfig
    from hexjax.learning.contract import check_agent
    from hexjax.learning.presets import preset
    from hexjax.learning.trained import TrainedAgent, load
    from hexjax.learning.training import Summary
    from hexjax.sweeping.plan import SweepConfig
    from hexjax.sweeping.results import Results
    from hexjax.sweeping.running import sweep
    from runjax.sweeps import Cluster

__all__ = [
    "A2CConfig",
    "Benchmark",
    "Cluster",
    "CompareConfig",
    "Compared",
    "DivergedError",
    "EvaluateConfig",
    "ExplorerConfig",
    "Game",
    "ModelConfig",
    "QConfig",
    "Results",
    "Summary",
    "SweepConfig",
    "TrainConfig",
    "TrainedAgent",
    "Tuned",
    "UserError",
    "bench",
    "check_agent",
    "compare",
    "demo",
    "evaluate",
    "finetune_actions",
    "finetune_qa",
    "load",
    "play",
    "preset",
    "sweep",
    "train",
]
__getattr__, __dir__ = on_first_use(
    __name__,
    {
        "comparing": ["Compared", "compare"],
        "experiment": ["demo", "train"],
        "explain": ["evaluate"],
        "explain.config": ["CompareConfig"],
        "exploring.config": ["ExplorerConfig"],
        "finetuning": ["Tuned", "finetune_actions", "finetune_qa"],
        "games": ["Game"],
        "knowledge": ["play"],
        "learning.benchmark": ["Benchmark", "bench"],
        "learning.config": ["A2CConfig", "EvaluateConfig", "ModelConfig", "QConfig", "TrainConfig"],
        "learning.contract": ["check_agent"],
        "learning.presets": ["preset"],
        "learning.trained": ["TrainedAgent", "load"],
        "learning.training": ["Summary"],
        "sweeping.plan": ["SweepConfig"],
        "sweeping.results": ["Results"],
        "sweeping.running": ["Cluster", "sweep"],
    },
)
