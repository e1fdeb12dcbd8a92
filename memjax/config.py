"""The settings of every run, and the presets. No JAX is imported here."""

import dataclasses
from typing import Literal

from memjax.dnc.config import DNCConfig
from runjax.errors import UserError
from runjax.settings import require_at_least, require_positive, require_range, require_types

_READER_DNC = DNCConfig(
    hidden_size=64,
    cells=512,
    word_size=32,
    time_scale=20.0,
    read_strength=None,
    hops=None,
    controller=None,
    write_dropout=0.1,
)


@dataclasses.dataclass(frozen=True)
class FitConfig:
    """Settings of supervised training. `CLOZE` and `BABI` hold those of the two benchmarks."""

    seeds: int = 1
    """Models trained side by side."""
    first_seed: int = 0
    """The others follow it."""
    epochs: int = 20
    """Passes over the training examples."""
    batch_size: int = 32
    """Examples in an update."""
    learning_rate: float = 0.0015
    """Of AdamW. A high one can drive every head to the empty cells, where it learns no more."""
    weight_decay: float = 0.01
    """Of AdamW."""
    max_gradient_norm: float = 20.0
    """Gradients are clipped to this global norm."""
    input_scale: float = 1.0
    """Standard deviation that each feature is given. A small one keeps the LSTM nearly linear."""
    input_dropout: float = 0.0
    """Share of the features that are zeroed throughout a training example."""
    step_dropout: float = 0.0
    """Share of its steps that are zeroed."""
    averaging: float = 0.99
    """Decay of the running mean of the parameters, which is what gets tested; 0 turns it off."""
    dev_share: float = 0.1
    """Share of the training examples that a seed holds out, to choose its best epoch."""
    vectors: str = "FacebookAI/roberta-base"
    """For text: a Hugging Face model's name or folder, a word2vec or GloVe file, or random."""
    model: Literal["auto", "chain", "dnc", "full-dnc", "lstm"] = "auto"
    """auto is the chain reader for questions about text, and else the simplified DNC."""
    isolate_chunks: bool = True
    """Restart the controller at each chunk, so that a chunk reaches the answer only by a read."""
    dnc: DNCConfig = _READER_DNC
    """The network. By default the chain reader makes 4 hops, and a DNC 3 if it is asked, else 1."""
    relevance: Literal["weights", "votes"] = "weights"
    """How chunks are ranked by default. Both ways are measured."""
    top: int = 10
    """Cells tracked at each read, where relevance is by votes."""
    tracked_examples: int = 0
    """Training examples whose explanations are tested after each epoch."""
    checkpoint_seconds: float = 60.0
    """The least time between checkpoints."""
    grow_memory: bool = True
    """Give the simplified DNC more than `cells` where an example needs them."""
    abbreviations: bool = True
    """The full stop of an abbreviation, as in "Dr. Lee", does not end a sentence."""
    target: Literal["class", "number"] | None = None
    """What a label is. By default fractions are numbers to predict, and all else is a class."""
    learn_vectors: bool | None = None
    """Train the vectors of the training words too. By default only random ones are trained."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "seeds", "epochs", "batch_size", "top")
        require_range(self, 0, 2**31 - self.seeds, "first_seed")
        require_positive(self, "learning_rate", "max_gradient_norm", "dev_share", "input_scale")
        require_at_least(self, 0, "tracked_examples", "checkpoint_seconds")
        require_range(self, 0, 10, "weight_decay")
        require_range(self, 0, 0.9999, "input_dropout", "step_dropout", "averaging", "dev_share")

    @property
    def words_per_step(self) -> int:
        """Only an LSTM can gather a sentence's words over several steps."""
        return 32 if self.model == "chain" else 12 if self.dnc.controller == "feedforward" else 1


CLOZE = FitConfig(
    epochs=10,
    learning_rate=1e-3,
    input_scale=0.25,
    input_dropout=0.7,
    step_dropout=0.1,
    isolate_chunks=False,
    dnc=DNCConfig(cells=512, word_size=303, read_heads=4, time_scale=40.0),
    tracked_examples=256,
    learn_vectors=False,
)
BABI = FitConfig(
    epochs=6,
    batch_size=64,
    learning_rate=0.001,
    weight_decay=0.05,
    max_gradient_norm=1.0,
    averaging=0.998,
    vectors="random",
    dnc=dataclasses.replace(_READER_DNC, hidden_size=96, write_dropout=0.0),
)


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
        require_at_least(self, 0, "ramp_episodes", "random_episodes")
        require_at_least(self, 0, "decay_start", "decay_episodes")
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


@dataclasses.dataclass(frozen=True)
class BenchConfig:
    """What `memjax bench` times. The default shape is that of the paper's Story Cloze model."""

    batch_sizes: tuple[int, ...] = (1, 32)
    """Sequences in a step. pytorch-dnc is timed at the smallest only."""
    steps: int = 60
    """Length of a sequence."""
    width: int = 303
    """Features of an input, and width of a memory row."""
    cells: int = 512
    """Rows of the memory."""
    read_heads: int = 4
    """Reads made at each step."""
    hidden_size: int = 128
    """Units of the controller."""
    repeats: int = 3
    """The least number of timings whose median is reported."""
    seconds: float = 1.0
    """Quick calls are repeated until they have filled this long."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "steps", "width", "repeats")
        if not self.batch_sizes or min(self.batch_sizes) < 1:
            raise UserError(f"batch_sizes must each be at least 1, got {self.batch_sizes}")
        require_range(self, 0, 3600, "seconds")
        if self.dnc(feedback=False).cells < self.steps:
            raise UserError(f"the fast path needs cells of at least {self.steps}, got {self.cells}")

    def dnc(self, feedback: bool) -> DNCConfig:
        return DNCConfig(self.hidden_size, self.cells, self.width, self.read_heads, feedback)
