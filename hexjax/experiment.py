"""Whole jobs, which join learning to explaining."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hexjax.config.explain import ExplainConfig
from hexjax.config.training import DEMO, TrainConfig
from hexjax.envs.environments import Reward
from hexjax.explain.evaluation import Evaluation, evaluate
from hexjax.explain.explaining import explain_run
from hexjax.explain.report.page import write_report
from hexjax.knowledge import Extractor
from hexjax.runs import load, method_for
from hexjax.training.folder import KIND, without_foreign_names
from hexjax.training.parts import AgentFactory, Parts
from hexjax.training.running import Summary, run_training
from hexjax.training.sources import AnyGame
from runjax import Named, hosts, runs

# When the last choice is learnt varies with the seed, and with the processor's rounding.
_DEMO_EXTENSIONS = (1, 1.5, 2, 3)
_DEMO_GOAL = 3.8  # of 4 points


def train(
    game: AnyGame,
    out: str | Path,
    config: TrainConfig | None = None,
    *,
    agent: AgentFactory | Named | None = None,
    extractor: Extractor | Named | None = None,
    algorithm: Callable[[Any], Any] | Named | None = None,
    optimiser: Any = None,
    reward: Reward | Named | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
    progress: bool = True,
) -> Summary:
    """Trains in the folder `out`, or resumes or extends the run that is there.

    A run goes on only with parts that have an importable name, or that you give as `Named`.

    Args:
        game: a path, a name from `list_games`, or an `Env`.
        config: by default that of the run in `out`. Any other must equal it but for `steps`.
        agent: a function from `AgentSpec` to your own agent, in place of `config.agent`.
        extractor: your own source of facts, in place of `config.graph`.
        algorithm: a function from the `Algorithm` that the settings describe to your own.
        optimiser: any of optax's kind, in place of Adam and its clipping.
        reward: a function from the `Turn`s before and after a command to a number.
        callback: it is given each line of `metrics.jsonl`, as a dictionary.
    """
    asked, config = config, runs.settings_for(out, KIND, config, TrainConfig())
    config = asked or without_foreign_names(config)
    given = {"agent": agent, "extractor": extractor, "algorithm": algorithm, "reward": reward}
    parts = Parts.given(**given, optimiser=optimiser, callback=callback)
    summary = run_training(game, Path(out), config, parts, method_for, progress)
    if hosts.is_leader():
        write_report(Path(out))
    return summary


def demo(
    out: str | Path, *, seed: int = 0, steps: int | None = None, progress: bool = True
) -> Evaluation:
    """Trains on cooking's level 1, and then plays and explains ten games that are new to it.

    Args:
        steps: of training. By default, as many as it takes to win, within a limit.
    """
    budgets = [round(extension * DEMO.steps) for extension in _DEMO_EXTENSIONS]
    for budget in budgets if steps is None else [steps]:
        config = dataclasses.replace(DEMO, seed=seed, steps=budget)
        summary = train("cooking-1", out, config, progress=progress)
        was_extended = summary.env_steps >= budget + config.window * config.environments
        if summary.mean_score >= _DEMO_GOAL and not was_extended:
            break
    trained = load(out)
    evaluation = evaluate(trained, progress=progress)
    explain_run(trained, ExplainConfig(faithfulness_steps=0))
    return evaluation
