import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hexjax import QConfig
from hexjax.algorithms import Batch, QLearning, Replay
from hexjax.models import Distributions, Inputs, QValues


class Table(nn.Module):
    """Q-values by state (the score) and template, and a second head that no command uses."""

    is_supervised: bool = False

    def setup(self):
        self.values = self.param("values", nn.initializers.normal(1), (2, 3))

    @nn.nowrap
    def initial_carry(self, batch_size):
        return jnp.zeros((batch_size, 0))

    def __call__(self, carry, inputs):
        return carry, self.values[inputs.score], None

    def q_values(self, beliefs, commands):
        def one(values, command):
            chances = nn.log_softmax(values)
            taught = Distributions(chances, jnp.stack([chances] * 2), None)
            heads = jnp.array([[values[command[0]], values[0]], [values.max(), 100]])
            return QValues(*heads, jnp.array([True, False]), taught if self.is_supervised else None)

        return jax.vmap(one)(beliefs, commands)


def chain():
    """In state 0, template 0 leads on to state 1; there, template 1 earns 4 and ends the game."""
    states, templates = np.indices((2, 3))
    valid = np.broadcast_to([[0, 0, 0], [1, 2, 0], [-1, -1, -1]], (2, 3, 3, 3))
    wins = (states == 1) & (templates == 1)
    before, after = (
        Inputs(None, None, score, None, None, valid)
        for score in (states, np.maximum(states, templates == 0))
    )
    return Batch(before, np.stack([templates] * 3, axis=-1), 4.0 * wins, wins, after)


def train(config, updates, agent):
    algorithm = QLearning.of(agent, config)
    first = algorithm.init(
        jax.random.key(0), jax.tree.map(lambda array: array[0, 0], chain().inputs)
    )
    last, metrics = jax.lax.scan(lambda at, _: algorithm.update(at, chain()), first, length=updates)
    return first, last, metrics


def test_it_finds_the_true_values():
    config = QConfig(learning_rate=0.02, discount=0.5, reward_scale=2, target_period=5)
    values = train(config, 1500, Table())[1].params["params"]["values"]
    assert_allclose(values, [[4, 2, 2], [4, 8, 4]], atol=0.05)


@pytest.mark.parametrize("updates", [2, 3])
def test_the_target_network_is_copied_on_time(updates):
    first, last, _ = train(QConfig(learning_rate=0.1, target_period=3), updates, Table())
    assert not np.allclose(*(jax.tree.leaves(each.params)[0] for each in (first, last)))
    jax.tree.map(assert_allclose, last.optimiser[1], (last if updates == 3 else first).params)


def test_the_loss_by_hand():
    first, _, metrics = train(QConfig(validity_weight=3), 1, Table(is_supervised=True))
    values, steps = np.asarray(first.params["params"]["values"]), chain()
    goals = steps.rewards + 0.9 * ~steps.terminated * values.max(axis=1)[steps.next_inputs.score]
    errors = np.abs(values - goals)
    p = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
    targets = ([1, 1, 0], [0, 0, 1], [0, 0, 0])  # templates, first words, second words
    validity = sum(-np.log(np.where(target, p, 1 - p)).mean() for target in targets)
    expected = np.where(errors < 1, errors**2 / 2, errors - 0.5).mean() + 3 * validity
    assert metrics["loss"][0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rewarded", [1, None])
def test_the_replay_forgets_old_steps_but_favours_rewarded_ones(rewarded):
    replay, numbers = Replay(5, 200, 2, rewarded_share=0.25, id_type=jnp.int16), jnp.arange(8)
    steps = Batch(
        None, jnp.stack([numbers] * 3, axis=1), 1.0 * (numbers == (rewarded or -1)), numbers < 0
    )
    state = replay.init(jax.tree.map(lambda array: array[0], steps))
    for window in (np.s_[:4], np.s_[4:]):
        state = replay.add(state, jax.tree.map(lambda array, at=window: array[at], steps))
    drawn = replay.draw(state, jax.random.key(0)).actions
    assert (drawn.shape, drawn.dtype, state.every.steps.actions.dtype) == ((2, 200, 3), "i4", "i2")
    assert set(drawn[:, 50:].ravel().tolist()) == {3, 4, 5, 6, 7}
    assert set(drawn[:, :50].ravel().tolist()) == ({1} if rewarded else {3, 4, 5, 6, 7})
