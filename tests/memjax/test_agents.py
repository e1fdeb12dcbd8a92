"""A run in an environment that is defined here, outside the package."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import memjax
from runjax import UserError

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Marked:
    """Shows three bits, one of them marked, and then pays for naming that one."""

    num_actions: int = 2
    max_steps: int = 4

    def reset(self, key):
        bits, mark = jax.random.split(key)
        state = jax.random.randint(bits, (4,), 0, 2), jax.random.randint(mark, (), 0, 3), 0
        return state, self.observe(*state)

    def step(self, key, state, action):
        bits, mark, time = state
        state = bits, mark, time + 1
        return state, self.observe(*state), 1.0 * (time == 3) * (action == bits[mark]), time == 3

    def observe(self, bits, mark, time):
        return {"bit": jax.nn.one_hot(bits[time], 2), "marks": jnp.array([time == mark, time == 3])}

    def cause(self, state):
        return state[1]


def test_it_is_trained_resumed_explained_and_reported(tmp_path):
    config = memjax.AgentConfig(episodes=50, test_episodes=100)
    memjax.train_agent(Marked(), tmp_path, config, progress=False)
    summary = memjax.train_agent(
        Marked(), tmp_path, dataclasses.replace(config, episodes=400)
    ).summary
    mean = summary["mean"]
    assert summary["test_episodes"] == 100
    assert mean["reward"] > 0.95 > 0.7 > mean["reads_zeroed"]
    assert mean["cause_found"] > 0.9 and mean["wrong_but_verified"] < 0.02
    assert "Verified: this is enough" in (tmp_path / "report.html").read_text()

    agent = memjax.load_agent(tmp_path, Marked())
    rollouts = agent.play(jax.random.key(7))
    marks, verdicts = rollouts.states[1][:, 0].tolist(), agent.explain(rollouts)
    found = [
        each.verified and each.chain == (mark,) for each, mark in zip(verdicts, marks, strict=True)
    ]
    assert np.mean(found) > 0.8
    assert not any(each.verified for each in agent.explain(rollouts, 0))  # nothing came before
    with pytest.raises(UserError, match="no step 4"):
        agent.explain(rollouts, 4)
    with pytest.raises(UserError, match="environment is"):
        memjax.train_agent(Marked(max_steps=5), tmp_path)


def test_a_part_with_no_importable_name_resumes_only_under_one_that_it_is_given(tmp_path):
    class Local(memjax.LSTM):
        pass

    def train(network, episodes):
        config = memjax.AgentConfig(episodes=episodes, test_episodes=2)
        env = memjax.Named("marked", Marked())
        return memjax.train_agent(env, tmp_path, config, network=network, progress=False)

    train(Local(2, 4), 1)
    with pytest.raises(UserError, match="network has no importable name"):
        train(Local(2, 4), 2)
    assert train(memjax.Named("mine", Local(2, 4)), 2).summary["episodes"] == 2
    assert memjax.load_agent(tmp_path, Marked(), network=memjax.Named("mine", Local(2, 4))).params
    with pytest.raises(UserError, match="trained with the network 'named:mine'"):
        memjax.load_agent(tmp_path, Marked(), network=memjax.Named("other", Local(2, 4)))
