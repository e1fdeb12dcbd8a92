"""The parts of a run that a user may replace, and the names under which a run records them."""

import dataclasses
import logging
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import optax

from hexjax import models
from hexjax.algorithms import A2C, PPO, Algorithm, Imitation, QLearning
from hexjax.config.presets import PRESETS, preset
from hexjax.config.training import TrainConfig, completed
from hexjax.envs.environments import Reward, game_reward, intrinsic_reward
from hexjax.envs.host import HostEnv
from hexjax.knowledge import Extractor
from hexjax.models import Agent, AgentSpec, Needs
from hexjax.models.base import needs_of
from hexjax.models.structures import sized
from hexjax.training.trainer import Line, Loop, Trainer
from runjax import UserError
from runjax.names import name_of, unwrapped

_log = logging.getLogger(__name__)
AgentFactory = Callable[[AgentSpec], Agent]
TINY_SPEC = AgentSpec(slots=(0, 1, 2), num_words=2, num_pieces=2, num_relations=2)
AGENTS: dict[str, AgentFactory] = {
    name: getattr(models, name.replace("-", "_")) for name in PRESETS
}
OURS: dict[str, dict[str, Any]] = {
    "agent": AGENTS,
    "reward": {"game": game_reward, "game+im": intrinsic_reward},
    "optimiser": {"adam": None},
}
ALGORITHMS: dict[str, tuple[type[Algorithm], str]] = {
    "a2c": (A2C, "a2c"),
    "ppo": (PPO, "a2c"),
    "q": (QLearning, "q"),
    "imitation": (Imitation, "explorer"),
}
"""With the group of settings that each takes."""


class Method(NamedTuple):
    """A way to train an agent, and to play a story with it."""

    trainer: Callable[[Any, Algorithm, TrainConfig], Trainer] = Loop
    story_env: type[HostEnv] = HostEnv
    require: Callable[[TrainConfig, bool], TrainConfig] = lambda config, _: config
    """Given whether the game is a story, it refuses or completes the settings."""


Methods = Callable[[Needs], Method]


@dataclasses.dataclass(frozen=True)
class Parts:
    """What `hexjax.train` may be given in place of the parts that its settings name."""

    agent: Any = None
    extractor: Extractor | None = None
    algorithm: Callable[[Any], Algorithm] | None = None
    optimiser: optax.GradientTransformation | None = None
    reward: Reward | None = None
    callback: Callable[[Line], object] | None = None
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    """Of those that were given."""

    @classmethod
    def given(cls, **parts: Any) -> "Parts":
        """Each may be `Named`, or None."""
        names = {key: name_of(part) for key, part in parts.items() if part is not None}
        parts = {key: unwrapped(parts[key]) for key in names}
        for key, part in parts.items():
            if key == "optimiser" and not isinstance(part, optax.GradientTransformation):
                raise UserError("the optimiser must be of optax's kind, such as optax.adamw(1e-3)")
            if key != "optimiser" and not callable(part):
                raise UserError(
                    f"{key} must be a function, got {part!r:.80}; names go in the config"
                )
        return cls(**parts, names=names)


def resolved(config: TrainConfig, parts: Parts, is_story: bool) -> tuple[TrainConfig, Parts]:
    """The parts that the settings name, and settings that name the parts that were given."""
    if not is_story and (parts.reward or parts.extractor or config.reward not in OURS["reward"]):
        raise UserError("an Env has its own rewards and graph; to change them, wrap it in your own")
    names: Any = {key: name for key, name in parts.names.items() if key in OURS}
    config = dataclasses.replace(completed(config, is_story), **names)
    if config.memory != "none" and config.agent != "explorer" and ":" not in config.agent:
        raise UserError(f"{config.agent} takes no memory; use --agent explorer")
    for key in OURS.keys() - parts.names.keys():
        name = getattr(config, key)
        found = OURS[key][name] if name in OURS[key] else imported(name, key)
        parts = dataclasses.replace(parts, **{key: found})
    kind = needs_of(require_factory(parts.agent)(TINY_SPEC)).learning
    if config.algorithm not in (None, kind, "ppo" if kind == "a2c" else kind):
        raise UserError(
            f"{config.agent} learns by {kind}, so --algorithm {config.algorithm} cannot train it"
        )
    config = dataclasses.replace(config, algorithm=config.algorithm or kind)
    algorithm_for(parts.agent(TINY_SPEC), config, parts)  # a fault must not claim a run folder
    return config, parts


def agent_factory(name: str) -> AgentFactory:
    """The factory for a name that the user has just given. It may import a module."""
    return AGENTS.get(name) or imported(name, "agent")


def imported(name: str, what: str) -> Any:
    """The user's own MODULE:NAME."""
    if what == "agent":
        preset(name)  # which lists ours, for a name that is neither
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        hint = "for a module in this folder, put PYTHONPATH=. before the command"
        raise UserError(f"cannot import the {what} {name} ({error}); {hint}") from None
    if not (callable(found) or what == "optimiser"):
        raise UserError(f"the {what} {name} is no function; give MODULE:FUNCTION")
    return found


def agent_for(factory: AgentFactory, spec: AgentSpec, config: TrainConfig) -> Agent:
    """For a game's `spec`, in the sizes of the settings."""
    return factory(dataclasses.replace(sized(spec, config.model), memory=config.memory))


def algorithm_for(agent: Agent, config: TrainConfig, parts: Parts) -> Algorithm:
    """The one that the settings describe, or what the user's function makes of it."""
    kind, group = ALGORITHMS[config.algorithm or needs_of(agent).learning]
    ours = kind.of(agent, getattr(config, group)).replace(optimiser=parts.optimiser)
    usual_rates = [getattr(each, group).learning_rate for each in PRESETS.values()]
    if parts.optimiser and getattr(config, group).learning_rate not in usual_rates:
        _log.warning("%s.learning_rate does not apply to an optimiser of your own", group)
    if kind is PPO:
        ours = ours.replace(
            **vars(config.ppo), learning_rate=ours.learning_rate / config.ppo.epochs
        )
    algorithm = parts.algorithm(ours) if parts.algorithm else ours
    if not (isinstance(algorithm, Algorithm) and isinstance(algorithm.agent, nn.Module)):
        raise UserError(
            "algorithm must turn the run's Algorithm into yours, "
            "such as `lambda ours: ours.replace(loss=my_loss)`"
        )
    return algorithm.replace(optimiser=algorithm.optimiser or parts.optimiser)


def require_factory(factory: AgentFactory) -> AgentFactory:
    """Tries a factory on a tiny game, before a run folder is made for it."""
    try:
        agent = factory(TINY_SPEC)
    except TypeError as error:
        raise UserError(f"the agent must be a function of an AgentSpec ({error})") from error
    if not isinstance(agent, nn.Module):
        raise UserError(f"the agent's function must return a Flax module, not {agent!r}")
    if needs_of(agent).learning == "q" and optax.tree.size(agent.initial_carry(1)):
        raise UserError("Q-learning replays steps out of order; use a ForgetfulTextEncoder")
    return factory
