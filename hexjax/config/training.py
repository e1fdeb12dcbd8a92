"""The settings of a training run: the Python API, the flags and `config.json` alike."""

import dataclasses
from typing import Any, Literal

from hexjax.config.explorer import ExplorerConfig
from hexjax.games.game import MAX_SEED
from hexjax.language.config import DEFAULT_READER
from runjax import UserError
from runjax.settings import (
    require_at_least,
    require_positive,
    require_range,
    require_types,
)

_EXPLORER = ExplorerConfig()
_BY_GAME: dict[str, tuple[Any, Any]] = {  # for a story, and for any other game
    "rounds": (0, 2),
    "discount": (0.9, 0.92),
    "reward_scale": (0.1, 5.0),
    "relative_errors": (False, True),
    "muon": (False, True),
    "teacher_forcing": (False, True),
    "validity_weight": (0.5, 0.1),
    "coverage_weight": (0.5, 3.0),
    "stuck_weight": (0.0, 1.0),
    "supervised_steps": (100_000, 60_000),
    "fade_power": (6.0, 3.0),
    "least_supervision": (0.02, 0.0005),
}
STORY_DEFAULTS, ENV_DEFAULTS = ({k: pair[at] for k, pair in _BY_GAME.items()} for at in (0, 1))
"""For the settings that are None. An `Env`'s were chosen on cooking's `valid` split."""


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """Sizes of the network and of its inputs."""

    text_encoder: Literal["distinct", "carried", "bags"] | None = None
    """The paper's GRUs are "carried"; "distinct" reads each distinct text of a batch once.
    "bags" has no GRU and ignores the order of pieces, in DRRN's commands too.
    By default a grounded HEX-RL has no GRU, and other networks have "distinct"."""
    max_pieces: int = 8000
    """The most sub-word pieces in the vocabulary."""
    embedding_size: int = 100
    hidden_size: int = 100
    node_size: int = 32
    graph_size: int = 50
    heads: int = 2
    graph_dropout: float | None = None
    """By default the paper's 0.2, but none with `distant_facts`, where one fact may decide."""
    mask_dropout: float = 0.1
    """The share of the dictionary that is added at random to the graph mask in training.
    Evaluation averages over those masks."""
    max_tokens: int = 384
    """For a step's four texts together. The longest lose their beginnings."""
    max_triples: int = 128
    """Of the whole graph, which keeps its newest. It has three quarters as many nodes."""
    grounded: bool = True
    """The policy reads the sub-graphs alone and points at their nodes; text steers its attention.
    Without this it is the paper's network, which learns to ignore its graph."""
    max_actions: int = 64
    """How many valid actions DRRN, TDQN and the explorer choose among."""
    distant_facts: bool = True
    """A grounded HEX-RL reads every fact, where the paper's sub-graphs hold only what is here."""
    roles: int = 16
    """In a grounded HEX-RL a node affords templates through so many roles; with 0, directly."""
    rounds: int | None = None
    """Of messages in a grounded HEX-RL, which then points at nodes and reads no text. With 0 it
    has one GAT for each sub-graph and the paper's decoder. By default 0 for a story, else 2."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "embedding_size", "hidden_size", "node_size", "graph_size")
        require_at_least(self, 1, "heads")
        require_at_least(self, 0, "roles", "rounds")
        require_range(self, 128, 2**16, "max_pieces")
        require_range(self, 8, 2**14, "max_tokens", "max_triples", "max_actions")
        require_range(self, 0, 0.99, "graph_dropout", "mask_dropout")
        if self.node_size % self.heads:
            raise UserError(f"node_size must be a multiple of heads, got {self.node_size}")


@dataclasses.dataclass(frozen=True)
class A2CConfig:
    """The loss and the optimiser. None is a default that depends on the game: docs/agents.md."""

    learning_rate: float = 0.003
    max_gradient_norm: float = 40.0
    discount: float | None = None
    reward_scale: float | None = None
    """Rewards are multiplied by this before learning."""
    value_weight: float = 0.5
    template_weight: float = 0.0
    """Of the paper's valid-template loss, which is averaged over templates."""
    object_weight: float = 0.0
    """Of the paper's valid-object loss, which is averaged over the dictionary."""
    entropy_weight: float = 0.03
    """Of the entropies, which are averaged over their classes too."""
    supervised_steps: int | None = None
    """After so many steps, the template, object and coverage weights begin to fade."""
    least_supervision: float | None = None
    """The share of those weights that stays; 1 keeps them whole."""
    validity_weight: float | None = None
    """Of the loss that moves probability onto the valid commands, and prefers none of them."""
    coverage_weight: float | None = None
    """Of the loss that keeps every valid command likely enough to be tried. At each step it is
    divided by 1 plus the points that the critic expects."""
    stuck_weight: float | None = None
    """Of that loss again, where the critic expects next to nothing, so that trying costs nothing.
    It fades only as the square root of (`supervised_steps` / steps played)."""
    fade_power: float | None = None
    """The fading weights are multiplied by (`supervised_steps` / steps played) to this power."""
    teacher_forcing: bool | None = None
    """Words are supervised along a valid command drawn at random, and not along the one played."""
    relative_errors: bool | None = None
    """A step's losses are divided by 1 plus its value, so steps far from any reward count too."""
    muon: bool | None = None
    """Matrices learn by Muon, embeddings decay, and the rate falls after 7,000 updates."""

    def __post_init__(self) -> None:
        require_types(self)
        require_positive(self, "learning_rate", "max_gradient_norm", "reward_scale")
        require_range(self, 0, 1, "discount", "least_supervision")
        weights = ("value_weight", "template_weight", "object_weight", "entropy_weight")
        require_at_least(self, 0, *weights, "validity_weight", "coverage_weight", "fade_power")
        require_at_least(self, 0, "stuck_weight")
        require_at_least(self, 1, "supervised_steps")


@dataclasses.dataclass(frozen=True)
class PPOConfig:
    """What `--algorithm ppo` adds to the settings of `A2CConfig`."""

    epochs: int = 3
    """Passes over each window. The learning rate is divided among them."""
    minibatches: int = 1
    """Updates in each pass, each on whole windows of some of the environments."""
    clip: float = 0.2
    gae_lambda: float = 0.95

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "epochs", "minibatches")
        require_range(self, 0, 1, "clip", "gae_lambda")


@dataclasses.dataclass(frozen=True)
class QConfig:
    """Q-learning, for DRRN and TDQN. The defaults are DRRN's."""

    learning_rate: float = 1e-4
    max_gradient_norm: float = 5.0
    discount: float = 0.9
    reward_scale: float = 1.0
    """Rewards are multiplied by this before learning."""
    batch_size: int = 64
    """Rounded up to the same number of steps from each environment."""
    steps_per_update: int = 8
    """Over all environments. A window is followed by at least one update."""
    memory: int = 500_000
    """How many steps are kept for replay."""
    rewarded_share: float = 0.0
    """Of each batch, drawn from the steps that earned a reward."""
    target_period: int = 1
    """Updates between copies to the target network; 1 means that there is none."""
    validity_weight: float = 1.0
    """Of TDQN's losses on the valid templates and words."""

    def __post_init__(self) -> None:
        require_types(self)
        require_positive(self, "learning_rate", "max_gradient_norm", "reward_scale")
        require_range(self, 0, 1, "discount", "rewarded_share")
        require_at_least(self, 1, "batch_size", "steps_per_update", "memory", "target_period")
        require_at_least(self, 0, "validity_weight")


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """For any game."""

    agent: str = "hex-rl"
    """hex-rl, lstm-a2c, kg-a2c, qbert, sha-kg, drrn, tdqn, explorer, or your own MODULE:FACTORY.
    As a flag it brings the agent's published settings; in Python, `hexjax.preset` gives them."""
    steps: int = 1_600_000
    """Commands to play, over all environments; rounded up to a whole update.
    The explorer stays within them, and ends early if it wins or finds nothing more."""
    seed: int = 0
    algorithm: Literal["a2c", "ppo", "q", "imitation"] | None = None
    """By default the agent's own: q for DRRN and TDQN, imitation for the explorer, else a2c."""
    reward: str = "game+im"
    """game, game+im or, for a story, your own MODULE:FUNCTION. game+im adds to the game's points
    an intrinsic reward for what is new in the graph."""
    environments: int = 16
    """Episodes that are played side by side."""
    window: int = 8
    """Steps of each environment between updates."""
    optimiser: str = "adam"
    """Adam with clipped gradients, or MODULE:NAME of your own optax optimiser."""
    precision: Literal["float32", "bfloat16"] | None = None
    """Of the operands of matrix products in training. Sums and parameters stay float32.
    By default float32, unless JAX's own `jax_default_matmul_precision` is set."""
    checkpoint_seconds: float = 60.0
    model: ModelConfig = ModelConfig()
    """The network's sizes. Each agent takes those that it has."""
    a2c: A2CConfig = A2CConfig()
    """For hex-rl, lstm-a2c, kg-a2c, qbert and sha-kg."""
    ppo: PPOConfig = PPOConfig()
    """For the same agents, with --algorithm ppo."""
    q: QConfig = QConfig()
    """For drrn and tdqn."""
    explorer: ExplorerConfig = _EXPLORER
    """For the explorer."""


@dataclasses.dataclass(frozen=True)
class StorySettings:
    """For a story file. Any other game has its own graph and limits."""

    graph: Literal["rules", "qa"] = "rules"
    """Where the triples come from: rules, or a model that answers questions."""
    qa_model: str = DEFAULT_READER
    """That model: a name on the Hugging Face hub, a folder, or a run of `hexjax finetune qa`."""
    emulator_seed: int | None = None
    """Pins the game's own random numbers. By default each episode draws a seed of its own."""
    max_changes: int = 100
    """An episode times out after so many commands that changed the world."""
    max_idle: int = 100
    """An episode times out after so many commands in a row that changed nothing."""
    valid_actions: Literal["fast", "exact"] = "fast"
    thoroughness: int = 1
    """Of the fast valid-action search, from 0 to 2."""
    workers: int = 0
    """Emulator processes; 0 follows the CPUs at hand. No result depends on it."""
    memory: Literal["none", "dnc"] = "none"
    """The explorer's, over game steps. Tracking it tells which earlier steps a command read."""


@dataclasses.dataclass(frozen=True)
class TrainConfig(StorySettings, RunSettings):
    """All the settings of a run. It is a plain value: equal ones train and resume alike."""

    def __post_init__(self) -> None:
        require_types(self)
        object.__setattr__(self, "qa_model", str(self.qa_model))
        require_at_least(self, 1, "steps", "environments", "window", "max_changes", "max_idle")
        require_at_least(self, 0, "workers", "checkpoint_seconds")
        require_range(self, 0, MAX_SEED, "seed", "emulator_seed")
        if self.reward not in ("game", "game+im") and ":" not in str(self.reward):
            raise UserError(f"reward must be game, game+im or MODULE:FUNCTION, got {self.reward!r}")
        for name in ("agent", "reward", "optimiser"):
            if not isinstance(getattr(self, name), str):
                raise UserError(f"{name} is a name here; give the {name} itself to hexjax.train")
        require_range(self, 0, 2, "thoroughness")
        if self.algorithm == "ppo" and self.environments % self.ppo.minibatches:
            raise UserError(f"ppo.minibatches must divide the {self.environments} environments")


def completed(config: TrainConfig, is_story: bool) -> TrainConfig:
    """With the defaults that depend on the kind of game."""
    defaults = STORY_DEFAULTS if is_story else ENV_DEFAULTS

    def filled(group: Any) -> Any:
        open_ = (name for name, value in vars(group).items() if value is None and name in defaults)
        return dataclasses.replace(group, **{name: defaults[name] for name in open_})

    return dataclasses.replace(config, model=filled(config.model), a2c=filled(config.a2c))


DEMO = TrainConfig(
    steps=70_000,
    a2c=A2CConfig(
        learning_rate=0.012,
        discount=0.75,
        supervised_steps=3000,
        coverage_weight=0.7,
        stuck_weight=0.0,
        fade_power=1,
    ),
)
"""For cooking's level 1, whose one room needs little exploring and no foresight."""
