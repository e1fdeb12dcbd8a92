"""The settings of `hexjax evaluate`, `explain` and `compare`."""

import dataclasses
from typing import Literal

from hexjax.games.game import MAX_SEED
from runjax import UserError
from runjax.settings import require_at_least, require_range, require_types

FILTERS = ("bayes", "calm", "semantic")


@dataclasses.dataclass(frozen=True)
class EvaluateConfig:
    episodes: int = 10
    """Of each game."""
    emulator_seeds: Literal["training", "fresh"] = "fresh"
    """New in each episode, or the one that training was pinned to, if it was."""
    seed: int = 0
    """For drawing commands and fresh emulator seeds."""
    max_commands: int = 500
    top_k: int = 3
    """The most reasons that a command is given."""
    explainer: Literal["because", "attention", "none"] = "because"
    """The facts that pass a test against the rival commands, or the paper's untested attention.
    With none, the agent only plays, which is far quicker."""
    mask_dropout: bool = True
    """Words outside the graph are let in as often as in training. Without this, never."""
    split: Literal["train", "valid", "test"] = "test"
    """From which a level such as cooking-4 draws its games."""

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "episodes", "max_commands", "top_k")
        require_range(self, 0, MAX_SEED, "seed")


@dataclasses.dataclass(frozen=True)
class ExplainConfig:
    explainer: Literal["replay", "filters"] = "replay"
    """Whose causes are told: those that replays find, or the paper's. Both are always recorded."""
    filters: tuple[Literal["bayes", "calm", "semantic"], ...] = ("bayes", "calm", "semantic")
    """Which of the paper's filters run. They keep this order."""
    action_model: str | None = None
    """For calm: a run of `hexjax finetune actions`, a folder, or a GPT-2's name on the hub."""
    bayes_threshold: float = 0.9
    """The least share of rollouts with the later step that must have had the earlier one first."""
    calm_top_k: int = 30
    """How many of the language model's proposals count."""
    value_quantile: float = 0.9
    """The semantic filter keeps a step whose critic value is above this quantile of its episode."""
    episodes: int | None = None
    """The most episodes to explain. A run with no trajectories plays so many first, or 100."""
    faithfulness_steps: int = 320
    """How many steps the immediate explanations are tested on; 0 leaves the test out."""
    top_k: int = 3
    """How many triples that test deletes."""
    seed: int = 0
    """For the steps that are tested, the random baselines, and any episodes that are played."""
    emulator_seed: int | None = None
    """For --commands that give none. By default, the one under which the walkthrough works."""
    repair_budget: int | None = None
    """How many commands the search for each episode's mistakes may try; 0 leaves it out.
    By default 15,000, and 100 more for each step past the hundredth; a run gets a tenth."""

    def __post_init__(self) -> None:
        require_types(self)
        if isinstance(self.filters, str) or not set(self.filters) <= set(FILTERS):
            raise UserError(
                f"filters must be a tuple of {', '.join(FILTERS)}; got {self.filters!r}"
            )
        object.__setattr__(self, "filters", tuple(f for f in FILTERS if f in self.filters))
        require_range(self, 0, 1, "bayes_threshold", "value_quantile")
        require_range(self, 1, 300, "calm_top_k")
        require_range(self, 0, MAX_SEED, "seed")
        require_at_least(self, 0, "faithfulness_steps", "repair_budget")
        require_at_least(self, 1, "top_k", "episodes")


@dataclasses.dataclass(frozen=True)
class CompareConfig:
    episodes: int = 10
    """How many each agent plays; 0 leaves that out, and the test of the explainers too."""
    max_commands: int = 100
    faithfulness_steps: int = 200
    """How many steps the explainers are tested on; 0 leaves the test out."""
    top_k: int = 3
    """How many triples that test deletes."""
    speed_steps: int = 2000
    """How long each agent trains afresh to be timed; 0 leaves that out."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "max_commands", "top_k")
        require_at_least(self, 0, "episodes", "faithfulness_steps", "speed_steps")
        require_range(self, 0, MAX_SEED, "seed")
