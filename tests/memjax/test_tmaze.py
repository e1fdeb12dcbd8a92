import jax
import jax.numpy as jnp
import numpy as np
import pytest

from memjax import Rollout, TMaze, Trace
from memjax.rl.environment import Episode, play_episode
from memjax.rl.maze_report import explain_episode
from memjax.rl.tmaze import MazeState
from runjax import UserError

MAZE = TMaze(corridor=3, max_steps=9)
scores_of = jax.jit(MAZE.episode_scores)


@jax.jit
def play_script(actions, key):
    return play_episode(MAZE, lambda carry, step, *_: (carry, actions[step]), None, key)


def walk(moves, seed):
    actions = np.array(["NESW".index(move) for move in moves.ljust(9, "W")], np.int32)
    return jax.device_get(play_script(actions, jax.random.key(seed)))


@pytest.mark.parametrize("seed", range(8))
def test_the_relevant_symbol_names_the_rewarded_arm(seed):
    north, states = walk("EEEEN", seed)
    south, _ = walk("EEEES", seed)
    cue, symbols, at_start, at_junction = north.observations[:5].T
    relevant = round(cue[0] * 3)
    assert relevant == states.relevant[0]
    assert not cue[1:].any()
    assert (at_start.tolist(), at_junction.tolist()) == ([1, 0, 0, 0, 0], [0, 0, 0, 0, 1])
    right, wrong = (north, south) if symbols[relevant] else (south, north)
    np.testing.assert_allclose(right.rewards[:5], [0, 0, 0, 0, 4])
    np.testing.assert_allclose(wrong.rewards[:5], [0, 0, 0, 0, -0.1])
    assert right.terminated and wrong.terminated and right.length == wrong.length == 5


def test_walls_cost_and_the_limit_cuts_without_terminating():
    episode, states = walk("WNESEEEEW", 0)
    assert states.position.tolist() == [0, 0, 0, 1, 1, 2, 3, 4, 4]
    assert episode.rewards.tolist() == [-0.5, -0.5, 0, -0.5, 0, 0, 0, -0.5, 0]
    assert episode.length == 9 and not episode.terminated


def test_no_position_or_arm_is_favoured():
    states, _ = jax.jit(jax.vmap(TMaze().reset))(jax.random.split(jax.random.key(0), 20_000))
    answers = np.asarray(states.symbols)[np.arange(20_000), states.relevant]
    assert answers.mean() == pytest.approx(0.5, abs=0.015)
    np.testing.assert_allclose(np.bincount(states.relevant), [0] + [800] * 25, rtol=0.15)


@pytest.mark.parametrize(
    ("reads_on_arrival", "length", "score"),
    [
        ([0.5, 0.1, 0, 0.3, 0.1, 0, 0], 7, 1),  # second most read
        ([0.5, 0, 0.3, 0.2, 0, 0, 0], 7, 0),  # third; cell 2 was written at position 1
        ([0.6, 0, 0, 0.2, 0.2, 0, 0], 7, 0.5),  # tied for second
        ([0, 0, 0, 1, 0, 0, 0], 5, 0),  # never arrived
    ],
)
def test_matching_follows_positions_and_not_steps(reads_on_arrival, length, score):
    positions = jnp.array([0, 1, 1, 2, 3, 4, 4])
    states = MazeState(jnp.zeros((7, 5), bool), jnp.full(7, 2), positions)
    reads = np.tile(np.eye(7)[3], (7, 1, 1))
    reads[5] = reads_on_arrival
    episode = Episode(None, jnp.zeros(7), jnp.zeros(7), jnp.array(length), False)
    rollout = Rollout(episode, states, Trace(reads, np.eye(7)))
    assert scores_of(rollout)["matching_accuracy"] == score


def test_a_maze_that_cannot_be_finished_is_refused():
    with pytest.raises(UserError, match="max_steps must be at least 62"):
        TMaze(corridor=60)


def test_the_reports_text_and_figure_name_the_same_position():
    episode, states = walk("WEEEEN", 0)  # so cell 3 is written at position 2
    reads, writes = np.tile([0, 0, 0.9, 0.1, 0, 0, 0, 0, 0], (9, 1, 1)), np.eye(9)
    writes[2] *= 0.001  # the cell that is most read holds next to nothing
    rollout = Rollout(episode, states, Trace(reads, writes))
    story = explain_episode(rollout)
    assert story["most_read"] == [(2, pytest.approx(0.99, abs=0.01))]
    shown = story["figure"].axes[2].images[0].get_array()
    assert shown[story["arrival"][0]].argmax() == 2
