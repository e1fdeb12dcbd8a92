"""A run in the user's own environment, from settings to a folder with a report, and back."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from memjax.dnc.addressing import Addressing
from memjax.report.agent import write_report
from memjax.rl.agent import TrainedAgent, agent_network, zeroed
from memjax.rl.config import AgentConfig
from memjax.rl.drqn import DRQN, Rollout
from memjax.rl.environment import Environment, check_environment
from memjax.rl.learners import Learners, stored_params, train
from memjax.tracking.verdicts import OUTCOMES, Verdict
from memjax.training.rules import recorded_rule, rule_of
from memjax.training.seeds import Seeds, unstack
from runjax import hosts, runs, statistics
from runjax.devices import describe_device
from runjax.errors import UserError
from runjax.names import name_of

_KIND = "memjax.train_agent"


def train_agent(
    env: Environment,
    out: str | Path,
    config: AgentConfig | None = None,
    *,
    network: Any = None,
    addressing: Addressing | None = None,
    progress: bool = True,
) -> TrainedAgent:
    """Trains, or resumes, DRQN in the folder `out`; then tests the agent and its explanations.

    Args:
        env: if it has `cause(state)`, the step that decides the last action given the state before
            that action, explanations are scored against it.
        network: a Linen module of your own, as `DRQN` takes. The run records its name.
        addressing: a rule of your own for the model "dnc". The run records its name.
    """
    config = runs.settings_for(out, _KIND, config, AgentConfig())
    rule = rule_of(config.model, addressing)
    learners = _learners(env, config, rule, network)
    settings = dataclasses.asdict(config) | {
        "environment": name_of(env),
        "network": _name_or_none(network),
        "addressing": rule and rule.name,
    }
    may_change = ("episodes", "test_episodes", "checkpoint_seconds")
    with runs.writing(out, _KIND, settings, may_change) as run:
        params, seeds = train(run, learners, config, "reward", progress).params, learners.seeds
        variants = {"reward": params}
        if network is None and rule is not None:
            variants |= {f"{part}_zeroed": zeroed(params, part) for part in ("reads", "bypass")}
        rewards = {
            name: seeds.gather(learners.test(each, config.test_episodes)[0]["reward"])
            for name, each in variants.items()
        }
        by_seed = dict(zip(seeds.all.tolist(), unstack(seeds.gather(params)), strict=True))
        agent, rows = TrainedAgent(config, learners.agent, by_seed, {}, run), []
        for at, seed in enumerate(by_seed):
            rollouts = agent.play(jax.random.key(seed), config.test_episodes, seed=seed)
            verdicts = [] if rollouts.trace is None else agent.explain(rollouts, seed=seed)
            row = {name: float(values[at]) for name, values in rewards.items()}
            rows.append(row | _explained(env, rollouts, verdicts))
            if at == 0:
                shown = rollouts, verdicts
        summary = {
            "episodes": config.episodes,
            "test_episodes": config.test_episodes,
            "device": describe_device(),
            "mean": statistics.mean(rows),
            "half_interval": statistics.half_interval(rows),
            "seeds": [{"seed": seed} | row for seed, row in zip(by_seed, rows, strict=True)],
        }
        run.write_summary(summary)
        if hosts.is_leader():
            write_report(run, summary, *shown)
    return dataclasses.replace(agent, summary=summary)


def load_agent(
    run: str | Path, env: Environment, *, network: Any = None, addressing: Addressing | None = None
) -> TrainedAgent:
    """The agent of a run of `train_agent`. Give it the same network and rule, if it had any."""
    opened = runs.reading(run, _KIND)
    config, recorded = opened.settings(AgentConfig), opened.config.get("network")
    if recorded != _name_or_none(network):
        raise UserError(f"{opened.path} was trained with the network {recorded!r}; pass it again")
    learners = _learners(env, config, recorded_rule(opened, config.model, addressing), network)
    params = stored_params(opened, learners)
    return TrainedAgent(config, learners.agent, params, opened.summary(), opened)


def _name_or_none(network: Any) -> str | None:
    return None if network is None else name_of(network)


def _learners(
    env: Environment, config: AgentConfig, rule: Addressing | None, network: Any
) -> Learners:
    check_environment(env)
    network = agent_network(env, config, rule) if network is None else network
    return Learners(DRQN(env, network, config.drqn), Seeds(config.first_seed, config.seeds))


def _explained(env: Any, rollouts: Rollout, verdicts: list[Verdict]) -> dict[str, Any]:
    """How the tests of each episode's last decision came out."""
    if not verdicts:
        return {}
    outcomes = np.array([verdict.outcome for verdict in verdicts])
    figures: dict[str, Any] = {"verdicts": {name: np.mean(outcomes == name) for name in OUTCOMES}}
    if hasattr(env, "cause"):
        last = np.arange(len(verdicts)), rollouts.episode.length - 1
        causes = jax.vmap(env.cause)(jax.tree.map(lambda leaf: leaf[last], rollouts.states))
        is_found = np.equal(causes, [verdict.relevance.argmax() for verdict in verdicts])
        misleads = ~is_found & (outcomes == "verified")
        figures |= {"cause_found": is_found.mean(), "wrong_but_verified": misleads.mean()}
    return figures
