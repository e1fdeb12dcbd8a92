"""Settings of DRQN and of its runs. No JAX is imported here."""

import dataclasses
from typing import Literal

from memjax.dnc.config import DNCConfig
from runjax.settings import require_at_least, require_positive, require_range, require_types


@dataclasses.dataclass(frozen=True)
class DRQNConfig:
    """Settings of deep recurrent Q-learning. Schedules count episodes, and ignore the budget."""

    learning_rate: float = 1e-3
    """Of RMSProp."""
    momentum: float = 0.9
    """Decay of the running mean of RMSProp's steps; 0 turns it off."""
    decay_start: int = 1000
    """The episode at which the learning rate starts to fall."""
    decay_episodes: int = 500
    """Episodes over which it falls to a tenth; 0 keeps it constant."""
    max_gradient_norm: float = 20.0
    """Gradients are clipped to this global norm."""
    discount: float = 0.98
    """Of the next step's value."""
    target_rate: float = 0.05
    """How far the target network moves towards the online one at each update."""
    batch_size: int = 16
    """Episodes in an update."""
    updates_per_episode: int = 4
    """Updates after each episode played."""
    ramp_episodes: int = 0
    """Episodes over which their number grows from 1, lest a small replay be learned by heart."""
    prefix_steps: int | None = None
    """To save time, all but the first of those updates see only this many steps of an episode."""
    replay_episodes: int = 1500
    """Episodes kept for replay."""
    random_episodes: int = 100
    """Episodes of random actions at the start."""
    action_repeat: float = 0.95
    """The chance, in those, of repeating the last action; long runs get further than jitter."""
    epsilon: float = 0.005
    """The chance of a random action after them."""
    ending_epsilon: float = 0.0
    """That chance at the step where the previous episode ended, to try other endings."""
    step_weight: float = 1.0
    """Weight in the loss of every step but a terminal one, whose target alone is exact."""
    pessimism: float = 0.01
    """Weight of a pull towards zero on the values of actions not taken."""

    def __post_init__(self) -> None:
        require_types(self)
        require_positive(self, "learning_rate", "max_gradient_norm", "target_rate")
        require_range(self, 0, 1, "discount", "target_rate", "step_weight", "pessimism")
        require_range(self, 0, 1, "epsilon", "ending_epsilon", "action_repeat")
        require_range(self, 0, 0.999, "momentum")
        require_at_least(
            self, 0, "ramp_episodes", "decay_start", "decay_episodes", "random_episodes"
        )
        require_at_least(self, 1, "batch_size", "updates_per_episode", "replay_episodes")
        require_at_least(self, 2, "prefix_steps")


_AGENT_DNC = DNCConfig(
    hidden_size=64, read_strength=1.0, hops=1, controller="feedforward", write_dropout=0.1
)
_AGENT_DRQN = DRQNConfig(learning_rate=2e-3, action_repeat=0.0, epsilon=0.1, decay_start=500)
_MAZE_DNC = DNCConfig(time_scale=200.0, input_columns=8)
_MAZE_DRQN = DRQNConfig(
    updates_per_episode=9, ramp_episodes=1000, epsilon=0.003, ending_epsilon=0.3, step_weight=0.05
)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """Settings of any run of DRQN."""

    seeds: int = 1
    """Agents trained side by side."""
    first_seed: int = 0
    """The others follow it."""
    episodes: int = 1000
    """Training episodes for each seed."""
    test_episodes: int = 500
    """Fresh episodes that each seed is tested on."""
    model: Literal["dnc", "full-dnc", "lstm"] = "dnc"
    """The simplified DNC, the full one, or the plain LSTM control."""
    dnc: DNCConfig = _AGENT_DNC
    """The network. Here a cell holds its own step alone, so the past comes only by reads."""
    drqn: DRQNConfig = _AGENT_DRQN
    """The learner."""
    checkpoint_seconds: float = 60.0
    """The least time between checkpoints."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "seeds", "episodes", "test_episodes")
        require_range(self, 0, 2**31 - self.seeds, "first_seed")
        require_at_least(self, 0, "checkpoint_seconds")


@dataclasses.dataclass(frozen=True)
class AgentConfig(RunConfig):
    """Settings of a run in your own environment. The simplified DNC gets a cell for each step."""

    previous_action: bool = False
    """Show the network its last action, through which it can carry a fact past the memory."""


@dataclasses.dataclass(frozen=True)
class TMazeConfig(RunConfig):
    """Settings of a T-maze run, with the paper's network."""

    episodes: int = 1500
    """Training episodes for each seed."""
    dnc: DNCConfig = _MAZE_DNC
    """The network."""
    drqn: DRQNConfig = _MAZE_DRQN
    """The learner. Here `prefix_steps` is the corridor plus 3 unless it is given."""
    corridor: int = 25
    """Cells between the start and the junction."""
    max_steps: int = 50
    """Actions after which an episode is cut."""
