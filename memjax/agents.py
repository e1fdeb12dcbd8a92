"""A run of DRQN, from settings to a folder with a summary and a report, and back."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from memjax.dnc.addressing import SIMPLIFIED
from memjax.dnc.core import Params
from memjax.dnc.modules import DNC, dnc_or_lstm
from memjax.migrations import AGENT, TMAZE
from memjax.report.agent import write_agent_report
from memjax.report.tmaze import MazeSummary, write_maze_report
from memjax.rl.agent import TrainedAgent
from memjax.rl.config import AgentConfig, RunConfig, TMazeConfig
from memjax.rl.drqn import DRQN, Network
from memjax.rl.environment import Environment, check_environment
from memjax.rl.episodes import Rollout
from memjax.rl.learners import Learners
from memjax.rl.networks import ClockedNetwork, MazeNetwork, zeroed
from memjax.rl.tmaze import TMaze
from memjax.tracking.verdicts import Verdict, shares_of
from memjax.training.parts import Rule, require_recorded, rule_of
from memjax.training.seeds import Seeds, last_saved, summary_of
from runjax import hosts, runs
from runjax.names import Named, name_of, unwrapped

_MAY_CHANGE = ("episodes", "test_episodes", "checkpoint_seconds")
Names = dict[str, str | None]


def train_agent(
    env: Environment | Named[Environment],
    out: str | Path,
    config: AgentConfig | None = None,
    *,
    network: Network | Named[Network] | None = None,
    addressing: Rule = None,
    progress: bool = True,
) -> TrainedAgent:
    """Trains, or resumes, DRQN in the folder `out`; then tests the agent and its explanations.

    The run records the names of the parts. To resume, give one that has none as `Named`.

    Args:
        env: if it has `cause(state)`, the step that decides the last action given the state before
            that action, explanations are scored against it.
        network: a Linen module of your own, as `DRQN` takes.
        addressing: a rule of your own for the model "dnc".
    """
    config = runs.settings_for(out, AGENT, config, AgentConfig())
    drqn, names = _own_drqn(unwrapped(env), config, network, addressing)
    names |= {"environment": name_of(env)}
    with _trained(out, AGENT, config, drqn, names, progress) as (agent, rows, _):
        for seed, row in reversed([*zip(agent.params, rows, strict=True)]):  # the first is shown
            rollouts = agent.play(jax.random.key(seed), config.test_episodes, seed=seed)
            verdicts = [] if rollouts.trace is None else agent.explain(rollouts, seed=seed)
            row |= _explained(drqn.env, rollouts, verdicts)
        agent = _summarised(agent, rows)
        if hosts.is_leader():
            write_agent_report(agent, rollouts, verdicts)
    return agent


def train_tmaze(
    out: str | Path,
    config: TMazeConfig | None = None,
    *,
    addressing: Rule = None,
    progress: bool = True,
) -> MazeSummary:
    """As `train_agent`, in the T-maze and with the paper's network. It returns the summary."""
    config = runs.settings_for(out, TMAZE, config, TMazeConfig())
    drqn, names = maze_drqn(config, addressing)
    with _trained(out, TMAZE, config, drqn, names, progress) as (agent, rows, played):
        agent = _summarised(agent, [{"matching_accuracy": None} | row for row in rows])
        if hosts.is_leader():
            first = jax.tree.map(lambda leaf: leaf[0, 0], jax.device_get(played))
            write_maze_report(agent, first, config.corridor)
    return MazeSummary(agent)


def load_agent(
    run: str | Path,
    env: Environment | Named[Environment],
    *,
    network: Network | Named[Network] | None = None,
    addressing: Rule = None,
) -> TrainedAgent:
    """The agent of a run of `train_agent`. Give it the same network and rule, if it had any."""
    opened = runs.reading(run, AGENT)
    config = opened.settings(AgentConfig)
    return _loaded(opened, config, *_own_drqn(unwrapped(env), config, network, addressing))


def load_tmaze(
    run: str | Path, seed: int | None = None, *, addressing: Rule = None
) -> tuple[DRQN, Params]:
    """The learner of a T-maze run and one seed's parameters (the first's by default), to `play`."""
    opened = runs.reading(run, TMAZE)
    config = opened.settings(TMazeConfig)
    agent = _loaded(opened, config, *maze_drqn(config, addressing))
    return agent.drqn, jax.device_put(agent.params[agent._seed(seed)])


def _own_drqn(
    env: Environment,
    config: AgentConfig,
    network: Network | Named[Network] | None,
    addressing: Rule,
) -> tuple[DRQN, Names]:
    check_environment(env)
    rule, dnc = rule_of(config.model, addressing), config.dnc
    names = {
        "addressing": rule.name if rule else None,
        "network": name_of(network) if network else None,
    }
    if network is None:
        if rule == SIMPLIFIED:  # hops pass over unused cells, so they need none
            cells = env.max_steps if dnc.hops else max(dnc.cells, env.max_steps)
            dnc = dataclasses.replace(dnc, cells=cells)
        hidden = 0 if config.previous_action else env.num_actions
        network = ClockedNetwork(dnc_or_lstm(env.num_actions, dnc, rule), env.max_steps, hidden)
    return DRQN(env, unwrapped(network), config.drqn), names


def maze_drqn(config: TMazeConfig, addressing: Rule = None) -> tuple[DRQN, Names]:
    maze, rule = TMaze(config.corridor, config.max_steps), rule_of(config.model, addressing)
    network = MazeNetwork(dnc_or_lstm(maze.num_actions, config.dnc, rule))
    # One step more than the shortest way, so that a slip or a turn tried late is still seen.
    prefix = config.drqn.prefix_steps or config.corridor + 3
    drqn = DRQN(maze, network, dataclasses.replace(config.drqn, prefix_steps=prefix))
    return drqn, {"addressing": rule.name if rule else None}


@contextlib.contextmanager
def _trained(
    out: str | Path, kind: runs.Kind, config: RunConfig, drqn: DRQN, names: Names, progress: bool
) -> Iterator[tuple[TrainedAgent, list[dict[str, Any]], Rollout]]:
    """Holds the run. Yields the agent, each seed's test scores, and the first test episodes."""
    seeds = Seeds(config.first_seed, config.seeds)
    learners = Learners(drqn, seeds)
    with runs.writing(out, kind, dataclasses.asdict(config) | names, _MAY_CHANGE) as run:
        params = learners.train(run, config, progress).params
        scores, played = learners.test(params, config.test_episodes)
        if isinstance(drqn.network, ClockedNetwork) and isinstance(drqn.network.core, DNC):
            for part in ("reads", "bypass"):
                control, _ = learners.test(zeroed(params, part), config.test_episodes)
                scores[f"{part}_zeroed"] = control["reward"]
        rows = jax.tree.map(float, [*seeds.each(seeds.gather(scores)).values()])
        yield TrainedAgent(config, seeds.each(seeds.gather(params)), {}, run, drqn), rows, played


def _summarised(agent: TrainedAgent, rows: list[dict[str, Any]]) -> TrainedAgent:
    config = agent.config
    summary = {"episodes": config.episodes, "test_episodes": config.test_episodes}
    summary |= summary_of(agent.params, rows)
    agent._run.write_summary(summary)
    return dataclasses.replace(agent, summary=summary)


def _loaded(run: runs.Run, config: RunConfig, drqn: DRQN, names: Names) -> TrainedAgent:
    require_recorded(run, **names)
    seeds = Seeds(config.first_seed, config.seeds)
    params = last_saved(run, Learners(drqn, seeds).init()).params
    return TrainedAgent(config, seeds.each(params), run.summary(), run, drqn)


def _explained(env: Environment, rollouts: Rollout, verdicts: list[Verdict]) -> dict[str, object]:
    """How the tests of each episode's last decision came out."""
    if not verdicts:
        return {}
    figures: dict[str, object] = {"verdicts": shares_of(verdicts)}
    if hasattr(env, "cause"):
        last = np.arange(len(verdicts)), rollouts.episode.length - 1
        causes = jax.vmap(env.cause)(jax.tree.map(lambda leaf: leaf[last], rollouts.states))
        is_found = np.equal(causes, [verdict.relevance.argmax() for verdict in verdicts])
        misleads = ~is_found & [verdict.verified for verdict in verdicts]
        figures |= {"cause_found": is_found.mean(), "wrong_but_verified": misleads.mean()}
    return figures
