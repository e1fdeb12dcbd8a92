import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from hexjax.algorithms import A2C, PPO, Batch, LossOutput, a2c_loss, n_step_returns, ppo_loss
from hexjax.algorithms.a2c import weighted_sum
from hexjax.algorithms.ppo import PPOBatch, generalised_advantages
from hexjax.algorithms.supervision import any_valid
from hexjax.models import Belief
from hexjax.models.decoder import Distributions


def test_returns_stop_at_endings_and_bootstrap_time_outs():
    rewards = jnp.array([1.0, 2, 3, 4, 5])
    terminated, is_cut = jnp.array([[0, 1, 0, 0, 0], [0, 0, 0, 1, 1]], bool)
    returns = n_step_returns(rewards, terminated, is_cut, jnp.array([9.0, 9, 9, 10, 20]), 0.5)
    assert_allclose(returns, [1 + 2 / 2, 2, 3 + 9 / 2, 4 + 10 / 2, 5 + 20 / 2])
    assert n_step_returns(rewards[:1], terminated[1:2], is_cut[-1:], rewards[-1:], 0.5) == 1


class Table(nn.Module):
    """An agent that is nothing but its logits and value, with three templates and four words."""

    def setup(self):
        self.templates = self.param("templates", nn.initializers.normal(1), (3,))
        self.words = self.param("words", nn.initializers.normal(1), (2, 4))
        self.value = self.param("value", nn.initializers.normal(1), ())

    @nn.nowrap
    def initial_carry(self, batch_size):
        return {"any": (jnp.zeros(batch_size),)}

    def __call__(self, carry, inputs, keys=None):
        shape = inputs.shape
        mask = jnp.broadcast_to(jnp.arange(4) < 3, (*shape, 4))
        return carry, Belief(inputs, mask, jnp.full(shape, self.value)), None

    def distributions(self, beliefs, commands):
        templates = nn.log_softmax(self.templates)
        words = nn.log_softmax(jnp.where(jnp.arange(4) < 3, self.words, -1e9))
        return jax.vmap(lambda ids: Distributions(templates, words, jnp.arange(2) < ids[0]))(
            commands
        )


VALID = [[0, 0, 0], [2, 1, 2], [2, 3, 1], [-1, -1, -1]]  # word 3 is outside the mask


def window(actions, rewards):
    shape = np.shape(rewards)
    return Batch(
        jnp.zeros(shape),
        jnp.array(actions),
        jnp.array(rewards, float),
        terminated=jnp.ones(shape, bool),
        truncated=jnp.zeros(shape, bool),
        next_values=jnp.zeros(shape),
        valid_actions=jnp.broadcast_to(jnp.array(VALID), (*shape, 4, 3)),
        carry=Table().initial_carry(shape[1]),
    )


@pytest.fixture
def learner():
    return A2C(Table()).init(jax.random.key(0), jnp.zeros(()))


def test_the_loss_by_hand(learner):
    actions, rewards = [[[0, 0, 0], [1, 2, 0]], [[2, 0, 1], [2, 1, 1]]], [[1, 0], [-2, 5]]
    weights = {"value": 9, "template": 3, "object": 7, "entropy": 0.4, "validity": 2, "coverage": 5}
    weights["stuck"] = 4
    a2c = A2C(Table(), reward_scale=0.5, **{f"{name}_weight": w for name, w in weights.items()})
    learner.params["params"]["value"] = jnp.float32(0.07)
    loss, output = a2c_loss(a2c, learner.params, window(actions, rewards))
    assert output.beliefs.value.shape == (2, 2)

    table, expected = jax.device_get(learner.params["params"]), 0
    for at in np.ndindex(2, 2):
        ids, advantage = np.array(actions)[at], 0.5 * np.array(rewards)[at] - table["value"]
        choices = [(table["templates"], [1, 0, 1], 3, 3)]
        choices += [
            (table["words"][0, :3], [0, 1, 0], 7, 4),
            (table["words"][1, :3], [0, 1, 1], 7, 4),
        ]
        expected += 9 * advantage**2
        for chosen, (logits, valid, weight, classes) in zip(
            ids[: 1 + ids[0]], choices, strict=False
        ):
            p, valid = np.exp(logits) / np.exp(logits).sum(), np.array(valid, bool)
            expected -= np.log(p[chosen]) * advantage
            expected -= weight * np.log(np.where(valid, p, 1 - p)).sum() / classes
            expected -= 2 * np.log(p[valid].sum())
            expected -= 5 * np.log(p[valid]).mean() / (1 + table["value"] / 0.5)
            expected -= 4 * np.log(p[valid]).mean() * np.exp(-10 * table["value"] / 0.5)
            expected += 0.4 * (p * np.log(p)).sum() / classes
    assert loss == pytest.approx(expected / 2, rel=1e-4)


def test_the_policy_gradient_reaches_each_filled_slot_and_no_other(learner):
    a2c = A2C(Table(), validity_weight=0, coverage_weight=0, entropy_weight=0)
    gradient = jax.jit(jax.grad(a2c_loss, argnums=1, has_aux=True))
    for template in range(3):
        words = gradient(a2c, learner.params, window([[[template, 1, 2]]], [[100]]))[0]["params"][
            "words"
        ]
        assert np.sign([words[0, 1], words[1, 2]]).tolist() == [-(template > 0), -(template > 1)]


@pytest.mark.slow
def test_a_step_with_no_valid_action_is_not_supervised(learner):
    batch = window([[[2, 1, 2]]], [[0]])
    batch = batch.replace(valid_actions=-jnp.ones_like(batch.valid_actions))
    metrics = a2c_loss(A2C(Table()), learner.params, batch)[1].metrics
    assert_allclose([metrics["validity_loss"], metrics["coverage_loss"]], 0, atol=1e-6)


@pytest.mark.parametrize("kind", [A2C, PPO])
@pytest.mark.parametrize(
    "optimiser", [optax.adamw(0.01), optax.lbfgs(), optax.polyak_sgd(0.01, f_min=-99)]
)
@pytest.mark.slow
def test_any_optimiser_lowers_the_loss(kind, optimiser):
    def validity_alone(algorithm, params, batch):
        output = kind(Table()).loss(algorithm, params, batch)[1]
        return output.metrics["validity_loss"], output

    algorithm = kind(Table(), optimiser, validity_alone)
    batch = window([[[1, 1, 0], [2, 1, 2]]], [[0, 0]])
    first = algorithm.init(jax.random.key(0), jnp.zeros(()))
    run = jax.jit(lambda at: jax.lax.scan(lambda at, _: algorithm.update(at, batch), at, length=5))
    last, metrics = run(first)
    assert last.updates == 5
    assert metrics["validity_loss"][-1] < metrics["validity_loss"][0]


@pytest.mark.slow
def test_a_sweep_over_learning_rates_is_a_vmap(learner):
    batch, rates = window([[[1, 1, 0]]], [[3]]), jnp.array([0.1, 0.3])
    moved = jax.vmap(lambda rate: A2C(Table(), learning_rate=rate).update(learner, batch)[0])(rates)
    steps = moved.params["params"]["value"] - learner.params["params"]["value"]
    assert_allclose(abs(steps), rates, rtol=1e-3)  # Adam's first step is its rate


def test_generalised_advantages_by_hand():
    terminated, truncated = jnp.array([[0, 1, 0, 0, 0], [0, 0, 0, 1, 0]], bool)
    batch = Batch(None, None, None, terminated, None, truncated, jnp.array([9.0, 9, 9, 10, 20]))
    rewards, values = jnp.array([[1.0, 2, 3, 4, 5], [4, 6, 2, 8, 1]])
    errors = [1 + 3 - 4, 2 - 6, 3 + 4 - 2, 4 + 5 - 8, 5 + 10 - 1]
    expected = [errors[0] + errors[1] / 4, errors[1], errors[2] + errors[3] / 4, *errors[3:]]
    assert_allclose(generalised_advantages(batch, rewards, values, 0.5, 0.5), expected)


@pytest.mark.parametrize(
    ("ratio", "advantage", "objective"), [(2, 1, 1.2), (2, -1, -2), (0.5, 1, 0.5), (0.5, -1, -0.8)]
)
def test_ppo_clips_only_what_would_gain(learner, ratio, advantage, objective):
    now = nn.log_softmax(learner.params["params"]["templates"])[0]
    known = (jnp.full((1, 1), each) for each in (now - np.log(ratio), advantage, 0.0))
    batch = PPOBatch(*vars(window([[[0, 0, 0]]], [[0]])).values(), *known)
    metrics = ppo_loss(PPO(Table()), learner.params, batch)[1].metrics
    assert metrics["policy_loss"] == pytest.approx(-objective, rel=1e-5)


@pytest.mark.slow
def test_one_epoch_of_ppo_is_a2c_and_minibatches_cover_the_batch(learner):
    batch, sgd = (
        window([[[0, 0, 0], [1, 2, 0]], [[2, 0, 1], [2, 1, 1]]], [[1, 0], [-2, 5]]),
        optax.sgd(1e-3),
    )
    learner = learner.replace(optimiser=sgd.init(learner.params))
    halves = PPO(Table(), optax.sgd(5e-4), epochs=1, minibatches=2, gae_lambda=1)
    expected, *others = (
        jax.tree.map(jnp.subtract, jax.jit(each.update)(learner, batch)[0].params, learner.params)
        for each in (A2C(Table(), sgd), PPO(Table(), sgd, epochs=1, gae_lambda=1), halves)
    )
    for moved in others:
        jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=0.02, atol=2e-6), moved, expected)


def test_teacher_forcing_draws_evenly_among_the_valid_commands():
    rows = jnp.array([[-1, -1, -1], [3, 1, 0], [-1, -1, -1], [4, 2, 2], [5, 0, 0]])
    keys = jax.random.split(jax.random.key(0), 3000)
    drawn = jax.vmap(any_valid, (None, 0))(rows, keys)
    templates, counts = np.unique(drawn[:, 0], return_counts=True)
    assert templates.tolist() == [3, 4, 5]
    np.testing.assert_allclose(counts, 1000, rtol=0.1)
    assert any_valid(rows[:1], keys[0]).tolist() == [0, 0, 0]


def test_the_stuck_loss_outlasts_the_rest_of_exploring(learner):
    a2c = A2C(Table(), supervised_steps=4, fade_power=3, least_supervision=0, stuck_weight=2)
    faded = a2c.faded(learner.replace(updates=400), window([[[0, 0, 0]]], [[0]]), None)
    assert_allclose([faded.coverage_weight, faded.stuck_weight], [0.5e-6, 0.2], rtol=1e-4)


def test_relative_errors_divide_each_step_by_its_value():
    terms = ("validity_loss", "coverage_loss", "template_loss", "object_loss", "entropy")
    beliefs = Belief(None, None, jnp.array([[0.0], [3.0]]))
    output = LossOutput(dict.fromkeys((*terms, "stuck_loss"), 0.0), beliefs, None)
    losses, errors = jnp.array([[1.0], [2.0]]), jnp.array([[1.0], [4.0]])
    loss, _ = weighted_sum(A2C(None, relative_errors=True), losses, errors, output)
    assert loss == pytest.approx(1 + 2 / 4 + 0.5 * (1 + (4 / 4) ** 2))


def test_muon_fades_an_embedding_that_gets_no_gradient_and_no_other_matrix():
    from hexjax.algorithms.base import muon

    params, optimiser = {"embedding": jnp.ones((3, 4)), "kernel": jnp.ones((3, 4))}, muon(0.5)
    updates, _ = optimiser.update(
        jax.tree.map(jnp.zeros_like, params), optimiser.init(params), params
    )
    np.testing.assert_allclose(updates["embedding"], -0.05, rtol=1e-6)
    np.testing.assert_array_equal(updates["kernel"], 0)
