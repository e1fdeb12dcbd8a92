"""The settings of `hexjax finetune`, and its presets."""

import dataclasses

from hexjax.games.game import MAX_SEED
from runjax.runs import Kind
from runjax.settings import require_at_least, require_positive, require_range, require_types

DEFAULT_READER = "deepset/tinyroberta-squad2"


@dataclasses.dataclass(frozen=True)
class TuneConfig:
    """The defaults tune ALBERT for questions on a laptop."""

    model: str = "albert/albert-base-v2"
    """To start from: a name on the Hugging Face hub, or a folder."""
    steps: int = 400
    """Updates. With 0, only the data is made."""
    batch_size: int = 8
    accumulation: int = 2
    """Batches in an update."""
    learning_rate: float = 5e-5
    warmup_steps: int = 30
    """Updates over which the rate rises from 0."""
    decay_steps: int = 400
    """The update by which it has fallen to a twentieth; with more --steps, the last of them."""
    max_length: int = 192
    """Tokens in a sequence."""
    stride: int = 128
    """For questions, tokens from one window of a long passage to the next."""
    seed: int = 0
    checkpoint_seconds: float = 300.0

    def __post_init__(self) -> None:
        require_types(self)
        object.__setattr__(self, "model", str(self.model))
        require_at_least(self, 0, "steps", "warmup_steps", "checkpoint_seconds")
        require_at_least(self, 1, "batch_size", "accumulation", "stride")
        require_at_least(self, 32, "max_length")
        require_at_least(self, self.warmup_steps + 1, "decay_steps")
        require_positive(self, "learning_rate")
        require_range(self, 0, MAX_SEED, "seed")


QA = TuneConfig()
QA_PAPER = TuneConfig(
    steps=8144,
    accumulation=24,
    learning_rate=3e-5,
    warmup_steps=814,
    decay_steps=8144,
    max_length=512,
)
ACTIONS = TuneConfig(
    model="distilbert/distilgpt2",
    steps=120,
    learning_rate=2e-4,
    warmup_steps=10,
    decay_steps=120,
    max_length=128,
)


def tuning_kind(task: str) -> Kind:
    """Format version 1 gave a model no segment ids."""
    return Kind(f"hexjax finetune {task}", {"segments": False})
