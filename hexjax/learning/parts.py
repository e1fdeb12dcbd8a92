"""The parts of a run that a user may replace, and the names under which a run records them."""

import functools
import pkgutil
from collections.abc import Callable

import flax.linen as nn

from hexjax.models import AgentSpec, HexAgent, hex_rl
from runjax import UserError

AgentFactory = Callable[[AgentSpec], HexAgent]
AGENTS: dict[str, AgentFactory] = {"hex-rl": hex_rl}


def agent_factory(name: str) -> AgentFactory:
    """The factory for a name that the user has just given. It may import a module."""
    if name in AGENTS:
        return AGENTS[name]
    if ":" not in name:
        raise UserError(f"no agent is called {name!r}; use {', '.join(AGENTS)} or MODULE:FACTORY")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot import the agent {name} ({error}); check PYTHONPATH") from None


def require_factory(factory: AgentFactory) -> AgentFactory:
    """Tries a factory on a tiny game, before a run folder is made for it."""
    try:
        agent = factory(AgentSpec(slots=(0, 1, 2), num_words=2, num_pieces=2, num_relations=2))
    except TypeError as error:
        raise UserError(f"the agent must be a function of an AgentSpec ({error})") from error
    if not isinstance(agent, nn.Module):
        raise UserError(f"the agent's function must return a Flax module, not {agent!r}")
    return factory


def name_of(part: Callable) -> str:
    """Such as "mymodule:my_agent". A partial's plain arguments are part of its name."""
    if isinstance(part, functools.partial):
        given = [*enumerate(part.args), *part.keywords.items()]
        plain = (f"{key}={value!r}" for key, value in given if isinstance(value, int | float | str))
        return f"{name_of(part.func)}({', '.join(plain)})"
    return f"{part.__module__}:{getattr(part, '__qualname__', type(part).__qualname__)}"
