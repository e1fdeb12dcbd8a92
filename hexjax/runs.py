"""Opening, exporting and timing a run of any agent. Here the explorer joins the others."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hexjax.config.training import TrainConfig
from hexjax.envs.environments import Reward
from hexjax.explorer.trainer import METHOD
from hexjax.knowledge import Extractor
from hexjax.models import Needs
from hexjax.training.benchmark import Benchmark, time_training
from hexjax.training.loading import TrainedAgent, export_weights, open_run
from hexjax.training.parts import AgentFactory, Method, Parts
from hexjax.training.sources import AnyGame, set_up
from runjax.devices import keep_memory
from runjax.settings import given_or


def method_for(needs: Needs) -> Method:
    return METHOD if needs.learning == "imitation" else Method()


def load(
    run: str | Path,
    *,
    agent: AgentFactory | None = None,
    extractor: Extractor | None = None,
    game: AnyGame | None = None,
    qa_model: str | Path | None = None,
) -> TrainedAgent:
    """Opens a run. It imports nothing that the folder names.

    Args:
        agent: the factory again, if the run was trained with your own.
        extractor: likewise.
        game: your own `Env` again, or where the story file is, if it has moved.
        qa_model: where the question-answering model is, if it has moved.
    """
    return open_run(run, method_for, agent, extractor, game, qa_model)


def export(run: str | Path | TrainedAgent, out: str | Path) -> Path:
    """Writes a small folder that `load` opens: the weights, the vocabulary and the settings.

    It holds no saved game, episode or state of the optimiser, so it cannot be trained on.
    """
    return export_weights(run if isinstance(run, TrainedAgent) else load(run), out)


def bench(
    game: AnyGame,
    config: TrainConfig,
    *,
    agent: AgentFactory | None = None,
    extractor: Extractor | None = None,
    algorithm: Callable[[Any], Any] | None = None,
    optimiser: Any = None,
    reward: Reward | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
    progress: bool = False,
) -> Benchmark:
    """Trains from a cold start for `config.steps`, writing nothing. Parts are as for `train`.

    It tunes the process's allocator as the commands do, so that its figures compare with theirs.
    """
    keep_memory()
    given = {"agent": agent, "extractor": extractor, "algorithm": algorithm, "reward": reward}
    parts = Parts.given(**given, optimiser=optimiser, callback=callback)
    with set_up(game, given_or(config, TrainConfig()), parts, method_for) as setup:
        return time_training(setup, progress)
