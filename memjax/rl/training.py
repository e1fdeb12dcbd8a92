"""A run of DRQN, from settings to a folder with a summary and a report, and back."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from memjax.config import AgentConfig, RunConfig, TMazeConfig
from memjax.dnc.addressing import SIMPLIFIED
from memjax.dnc.core import Params
from memjax.dnc.modules import dnc_or_lstm
from memjax.migrations import AGENT, TMAZE
from memjax.report.figures import Records
from memjax.rl.agent import ClockedNetwork, TrainedAgent, own_dnc, zeroed
from memjax.rl.drqn import DRQN, DRQNState, Network
from memjax.rl.environment import Environment, Rollout, check_environment
from memjax.rl.maze_report import MazeSummary, write_maze_report
from memjax.rl.tmaze import MazeNetwork, TMaze
from memjax.tracking.verdicts import OUTCOMES, Verdict, shares_of
from memjax.training import Metrics, Rule, Seeds, gather, rule_of, saved_params, unstack
from runjax import hosts, runs
from runjax.names import Named, name_of, unwrapped

Env = Environment | Named[Environment]
Names = dict[str, str | None]
_MAY_CHANGE = ("episodes", "test_episodes", "checkpoint_seconds")
_CHUNK_EPISODES, _CURVE_EPISODES = 50, 100
_TRAINING, _CURVE, _TEST = range(3)  # a seed's three random streams


def train_agent(
    env: Env,
    out: str | Path,
    config: AgentConfig | None = None,
    *,
    network: Network = None,
    addressing: Rule = None,
    progress: bool = True,
) -> TrainedAgent:
    """Trains, or resumes, DRQN in the folder `out`; then tests the agent and its explanations.

    The run records the names of the parts. To resume, give one that has none as `Named`.

    Args:
        env: if it has `cause(state)`, the step that decides the last action given the state before
            that action, explanations are scored against it.
        network: a Linen module of your own, as `DRQN` takes; or one that is `Named`.
        addressing: a rule of your own for the model "dnc".
    """
    config = runs.settings_for(out, AGENT, config, AgentConfig())
    drqn, names = _own_drqn(unwrapped(env), config, network, addressing)
    names |= {"environment": name_of(env)}
    with _trained(out, AGENT, config, drqn, names, progress) as (agent, rows):
        for seed, row in reversed([*zip(agent.params, rows, strict=True)]):  # the first is shown
            played = agent.play(jax.random.key(seed), config.test_episodes, seed=seed)
            verdicts = [] if played.trace is None else agent.explain(played, seed=seed)
            row |= _explained(drqn.env, played, verdicts) if verdicts else {}
        agent = agent._summarised(rows, **_budget(config))
        if hosts.is_leader():
            played = jax.device_get(played)
            agent._write_report("agent.html", played=played, verdicts=verdicts, outcomes=OUTCOMES)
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
    with _trained(out, TMAZE, config, drqn, names, progress) as (agent, rows):
        rows = [{"matching_accuracy": None} | row for row in rows]
        agent = agent._summarised(rows, **_budget(config))
        if hosts.is_leader():
            write_maze_report(agent)
    return MazeSummary(agent)


def load_agent(
    run: str | Path, env: Env, *, network: Network = None, addressing: Rule = None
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
    env: Environment, config: AgentConfig, network: Network, addressing: Rule
) -> tuple[DRQN, Names]:
    check_environment(env)
    rule, dnc = rule_of(config.model, addressing), config.dnc
    names = {"addressing": rule.name if rule else None, "network": network and name_of(network)}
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


def _loaded(run: runs.Run, config: RunConfig, drqn: DRQN, names: Names) -> TrainedAgent:
    params = saved_params(run, config, "params", lambda key: drqn.init(key).params, names)
    return TrainedAgent(config, params, run.summary(), run, drqn)


@contextlib.contextmanager
def _trained(
    out: str | Path, kind: runs.Kind, config: RunConfig, drqn: DRQN, names: Names, progress: bool
) -> Iterator[tuple[TrainedAgent, Records]]:
    """Holds the run. Yields the agent, and each seed's test scores."""
    learners = Learners(drqn, Seeds(config))

    def chunk(state: DRQNState, done: int, _: object) -> tuple[DRQNState, int, Metrics]:
        episodes = min(_CHUNK_EPISODES - done % _CHUNK_EPISODES, config.episodes - done)
        state, metrics = learners.advance(state, episodes)
        metrics |= learners.test(state.params, _CURVE_EPISODES, _CURVE)
        return state, done + episodes, metrics

    with runs.writing(out, kind, dataclasses.asdict(config) | names, _MAY_CHANGE) as run:
        shown = "reward" if progress else None
        params = learners.seeds.train(run, learners.init(), chunk, "episodes", shown).params
        test = functools.partial(learners.test, count=config.test_episodes, stream=_TEST)
        scores = test(params)
        for part in ("reads", "bypass") if own_dnc(drqn) else ():
            scores[f"{part}_zeroed"] = test(zeroed(params, part))["reward"]
        by_seed = dict(enumerate(unstack(gather(params)), config.first_seed))
        rows = jax.tree.map(float, unstack(gather(scores)))
        yield TrainedAgent(config, by_seed, {}, run, drqn), rows


def _budget(config: RunConfig) -> dict[str, int]:
    return {"episodes": config.episodes, "test_episodes": config.test_episodes}


def _explained(env: Environment, rollouts: Rollout, verdicts: list[Verdict]) -> dict[str, object]:
    """How the tests of each episode's last decision came out."""
    figures: dict[str, object] = {"verdicts": shares_of(verdicts)}
    if hasattr(env, "cause"):
        last = np.arange(len(verdicts)), rollouts.episode.length - 1
        causes = jax.vmap(env.cause)(jax.tree.map(lambda leaf: leaf[last], rollouts.states))
        is_found = np.equal(causes, [verdict.relevance.argmax() for verdict in verdicts])
        misleads = ~is_found & [verdict.verified for verdict in verdicts]
        figures |= {"cause_found": is_found.mean(), "wrong_but_verified": misleads.mean()}
    return figures


class Learners:
    """The compiled functions of a run. Every array has this process's seeds as its leading axis."""

    def __init__(self, drqn: DRQN, seeds: Seeds) -> None:
        self.drqn, self.seeds = drqn, seeds
        self.advance = jax.jit(jax.vmap(self._advance, (0, None)))
        self._play = jax.jit(jax.vmap(self._play_batch, (0, 0, None, None)))

    def init(self) -> DRQNState:
        init = jax.jit(jax.vmap(lambda seed: self.drqn.init(_key(seed, _TRAINING))))
        return self.seeds.split(init(self.seeds.own))

    def test(self, params: Params, count: int, stream: int) -> Metrics:
        """The mean scores of greedy episodes that are not trained on."""
        play = functools.partial(self._play, params, self.seeds.split(self.seeds.own), stream)
        batches = map(play, range(0, count, _CURVE_EPISODES))
        return jax.tree.map(lambda *parts: np.hstack(parts)[:, :count].mean(1, float), *batches)

    def _advance(self, state: DRQNState, episodes: Array) -> tuple[DRQNState, dict[str, Array]]:
        def step(_: Array, carry: tuple) -> tuple:
            state, (rollout, loss) = self.drqn.step(carry[0])
            return state, carry[1] + jnp.stack([loss, rollout.episode.rewards.sum()])

        state, totals = jax.lax.fori_loop(0, episodes, step, (state, jnp.zeros(2)))
        loss, reward = totals / episodes
        norm = optax.tree.norm(state.params)
        return state, {"loss": loss, "training_reward": reward, "parameter_norm": norm}

    def _play_batch(self, params: Params, seed: Array, stream: Array, first: Array) -> dict:
        own_scores: Callable = getattr(self.drqn.env, "episode_scores", lambda _: {})

        def play(index: Array) -> dict[str, Array]:
            rollout = self.drqn.play(params, jax.random.fold_in(_key(seed, stream), index))
            return {"reward": rollout.episode.rewards.sum()} | own_scores(rollout)

        return jax.vmap(play)(first + jnp.arange(_CURVE_EPISODES))


def _key(seed: Array, stream: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed), stream)
