"""A T-maze run, from settings to a folder with a summary and a report."""

import dataclasses
from pathlib import Path
from typing import Any

import jax

from memjax.dnc.addressing import Addressing
from memjax.migrations import TMAZE
from memjax.report.tmaze import draw_curves, write_report
from memjax.rl.config import TMazeConfig
from memjax.rl.drqn import DRQN, Rollout
from memjax.rl.learners import Learners, stored_params, train
from memjax.rl.tmaze import RIGHT_TURN_REWARD, TMaze
from memjax.rl.tmaze_model import maze_network
from memjax.rl.tmaze_scores import matching
from memjax.training.rules import recorded_rule, rule_of
from memjax.training.seeds import Seeds, checked_seed
from runjax import hosts, runs
from runjax.devices import describe_device
from runjax.figures import Figure
from runjax.notebook import records_table


class MazeSummary(dict[str, Any]):
    """What `summary.json` holds."""

    _metrics: list[dict[str, Any]]
    _corridor: int

    def records(self) -> list[dict[str, Any]]:
        """A row for each seed, for a DataFrame."""
        return self["seeds"]

    def plot(self) -> Figure:
        """The paper's figure 3."""
        return draw_curves(self._metrics, self._corridor)

    def _repr_html_(self) -> str:
        return records_table(self.records(), f"After {self['episodes']:,} episodes")


def train_tmaze(
    out: str | Path,
    config: TMazeConfig | None = None,
    *,
    addressing: Addressing | None = None,
    progress: bool = True,
) -> MazeSummary:
    """Trains, or resumes, DRQN on the T-maze in the folder `out`, tests it, and writes a report.

    Args:
        addressing: a rule of your own for the model "dnc". The run records its name.
        progress: show progress on standard error.
    """
    config = runs.settings_for(out, TMAZE, config, TMazeConfig())
    rule = rule_of(config.model, addressing)
    learners = maze_learners(config, rule)
    settings = dataclasses.asdict(config) | {"addressing": rule and rule.name}
    with runs.writing(out, TMAZE, settings, ("episodes", "checkpoint_seconds")) as run:
        state = train(run, learners, config, "success_rate", progress)
        scores, examples = learners.test(state.params, config.test_episodes)
        scores = learners.seeds.gather(scores)
        # A plain LSTM has no memory to track.
        absent: dict[str, Any] = {"matching_accuracy": None}
        summary = {
            "episodes": config.episodes,
            "test_episodes": config.test_episodes,
            "device": describe_device(),
            "mean": absent | {name: float(row.mean()) for name, row in scores.items()},
            "seeds": [
                {"seed": int(seed)} | absent | {name: float(scores[name][index]) for name in scores}
                for index, seed in enumerate(learners.seeds.all)
            ],
        }
        run.write_summary(summary)
        if hosts.is_leader():
            first_episode = jax.tree.map(lambda leaf: leaf[0, 0], jax.device_get(examples))
            write_report(run, config, summary, first_episode)
        shown = MazeSummary(summary)
        shown._metrics, shown._corridor = run.metrics(), config.corridor
    return shown


def load_tmaze(
    run: str | Path, seed: int | None = None, *, addressing: Addressing | None = None
) -> tuple[DRQN, Any]:
    """The agent of a T-maze run and one seed's parameters (the first's by default), for `play`.

    Args:
        addressing: the rule of your own that the run was trained with, if any.
    """
    opened = runs.reading(run, TMAZE)
    config = opened.settings(TMazeConfig)
    learners = maze_learners(config, recorded_rule(opened, config.model, addressing))
    params = stored_params(opened, learners)
    return learners.agent, jax.device_put(params[checked_seed(params, seed)])


def maze_learners(config: TMazeConfig, rule: Addressing | None) -> Learners:
    """`rule` is None for the plain LSTM."""
    maze = TMaze(config.corridor, config.max_steps)
    # One step more than the shortest way, so that a slip or a turn tried late is still seen.
    prefix = config.drqn.prefix_steps or config.corridor + 3
    drqn = dataclasses.replace(config.drqn, prefix_steps=prefix)

    def score(rollout: Rollout) -> dict[str, Any]:
        episode, trace = rollout.episode, rollout.trace
        scores = {"success_rate": (episode.rewards == RIGHT_TURN_REWARD).any()}
        if trace is not None:
            scores["matching_accuracy"] = matching(maze, rollout.states, episode.mask, trace)
        return scores

    agent = DRQN(maze, maze_network(config.dnc, rule), drqn)
    return Learners(agent, Seeds(config.first_seed, config.seeds), score)
