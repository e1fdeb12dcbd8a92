"""Training steps lower for accelerators, in full float32. That needs no device."""

import jax
import numpy as np
import pytest

import memjax
from memjax.data.vectoriser import Vectoriser
from memjax.rl.training import Learners, maze_drqn
from memjax.supervised.learner import SupervisedLearner
from memjax.supervised.readers import reader_of
from memjax.training import Seeds

pytestmark = pytest.mark.slow

PLATFORMS = ("cuda", "tpu")
HOPS = memjax.FitConfig(dnc=memjax.DNCConfig(hops=3, controller="feedforward", write_dropout=0.1))
CHAIN = memjax.FitConfig(model="chain", dnc=HOPS.dnc)


def precisions(program):
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    return {"HIGHEST" if "[HIGHEST, HIGHEST]" in line else "lower" for line in products}


def assert_lowers(step, *arguments):
    exported = jax.export.export(step, platforms=PLATFORMS)(*arguments)
    assert exported.platforms == PLATFORMS
    assert "callback" not in exported.mlir_module()
    assert precisions(exported.mlir_module()) == {"HIGHEST"}


@pytest.mark.parametrize("rule", [memjax.SIMPLIFIED, memjax.FULL], ids=lambda rule: rule.name)
def test_drqn(rule):
    learners = Learners(maze_drqn(memjax.TMazeConfig(), rule)[0], Seeds(memjax.TMazeConfig()))
    assert_lowers(learners.advance, jax.eval_shape(learners.init), 1)


@pytest.mark.parametrize("config", [CHAIN, HOPS, memjax.CLOZE], ids=["chain", "hops", "paper"])
def test_supervised_training(config):
    examples = [memjax.Example(["a b", "c"], n % 2, "d") for n in range(10)]
    vectoriser = Vectoriser.fit(examples, "random")
    reader = reader_of(config, memjax.SIMPLIFIED, vectoriser, learnt_words=4)
    data, table = vectoriser.encode(examples, config.words_per_step)
    training = SupervisedLearner(reader, data, table)
    batch, weights = data.take(np.arange(4)[None]), np.ones((1, 4), "f")
    assert_lowers(training._update, jax.eval_shape(training.init).learner, batch, weights, table)


@pytest.mark.parametrize(
    "model",
    [
        memjax.DNC(2, memjax.DNCConfig(4, 4, 4)),
        memjax.DNC(2, memjax.DNCConfig(4, 4, 4, feedback=True, hops=2)),
        memjax.DNC(2, memjax.DNCConfig(4, 4, 4), memjax.FULL),
        memjax.LSTM(2, 4),
    ],
    ids=["fast", "feedback", "full", "lstm"],
)
def test_a_users_own_gradient_is_in_float32_unless_jax_is_told_otherwise(model):
    inputs = np.ones((3, 2), "f")
    params = jax.eval_shape(model.init, jax.random.key(0), inputs)

    def lowered():  # under an inner jit, the derivative is traced after the call has returned
        loss = jax.jit(lambda params: model.apply(params, inputs)[0].sum())
        return precisions(jax.jit(jax.grad(loss)).lower(params).as_text())

    assert lowered() == {"HIGHEST"}
    with jax.default_matmul_precision("bfloat16"):
        assert lowered() == {"lower"}
