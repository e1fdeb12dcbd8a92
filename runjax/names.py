"""The name under which a run records a part that it was given: a function, an optimiser, a game."""

import dataclasses
import functools
import sys
from typing import Any, Generic, TypeVar

from runjax.errors import UserError

Part = TypeVar("Part")
UNNAMED = "unnamed:"
"""Begins the name of a part that cannot be told from others of its kind, such as a closure."""


@dataclasses.dataclass(frozen=True)
class Named(Generic[Part]):
    """A part under a name of your choice. Give it another name whenever you change it."""

    name: str
    part: Part

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise UserError(f"give a name and then the part, not {self.name!r:.80}")


def unwrapped(part: Named[Part] | Part) -> Part:
    return part.part if isinstance(part, Named) else part


def name_of(part: object) -> str:
    """Such as "mymodule:my_agent", or "mymodule:my_agent(width=64)" for a partial.

    Only an importable name and plain arguments say what a part is. Any other is `UNNAMED`.
    """
    if isinstance(part, Named):
        return part.name if ":" in part.name else f"named:{part.name}"
    kind = part if hasattr(part, "__qualname__") else type(part)
    return _spelled(part) or f"{UNNAMED}{kind.__qualname__}"


def is_unnamed(name: object) -> bool:
    return isinstance(name, str) and name.startswith(UNNAMED)


def require_named(what: str, name: object, reuse: str) -> None:
    """Refuses to `reuse` earlier work for a part that may not be the one that did it."""
    if is_unnamed(name):
        raise UserError(
            f"the {what} has no importable name, so it cannot be told from another; to {reuse}, "
            f'give it as Named("a name", your_{what.replace(" ", "_")})'
        )


def _spelled(value: Any) -> str | None:
    """The expression that makes `value`, if there is one."""
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        items = list(map(_spelled, value))
        return None if None in items else f"[{', '.join(map(str, items))}]"
    if isinstance(value, functools.partial):
        return _call(value.func, {**dict(enumerate(value.args)), **value.keywords})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = (field.name for field in dataclasses.fields(value) if field.init)
        return _call(type(value), {name: getattr(value, name) for name in fields})
    module, path = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    found = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    return f"{module}:{path}" if found is value else None


def _call(function: Any, arguments: dict[Any, Any]) -> str | None:
    name, values = _spelled(function), {key: _spelled(each) for key, each in arguments.items()}
    if name is None or None in values.values():
        return None
    listed = ", ".join(f"{key}={value}" for key, value in values.items())
    return f"{name}({listed})" if listed else name
