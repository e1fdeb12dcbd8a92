"""Settings of supervised training. No JAX is imported here."""

import dataclasses
from typing import Literal

from memjax.dnc.config import DNCConfig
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
        require_at_least(self, 0, "tracked_examples")
        require_range(self, 0, 10, "weight_decay")
        require_at_least(self, 0, "checkpoint_seconds")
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
