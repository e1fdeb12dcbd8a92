"""Checks on the fields of a configuration dataclass, and its way back from JSON."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from runjax.errors import UserError

Config = TypeVar("Config")
_NUMBERS: dict[Any, Any] = {int: numbers.Integral, float: numbers.Real}


def require_range(config: object, low: float, high: float, *fields: str) -> None:
    """Refuses, by name, a field that is not a finite number from `low` to `high`."""
    for name in fields:
        value = getattr(config, name)
        if not (low <= value <= high and -math.inf < value < math.inf):
            bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise UserError(f"{name} must be {bounds}, got {value}")


def require_at_least(config: object, low: float, *fields: str) -> None:
    """Refuses, by name, a field below `low`."""
    require_range(config, low, math.inf, *fields)


def require_positive(config: object, *fields: str) -> None:
    """Refuses, by name, a field that is not a finite number above zero."""
    for name in fields:
        value = getattr(config, name)
        if not 0 < value < math.inf:
            raise UserError(f"{name} must be above 0, got {value}")


def require_choices(config: object) -> None:
    """Refuses a `Literal` field with another value. Flags are checked already; Python is not."""
    for name, hint in typing.get_type_hints(type(config)).items():
        if typing.get_origin(hint) is Literal and getattr(config, name) not in hint.__args__:
            choices = ", ".join(map(str, hint.__args__))
            raise UserError(f"{name} must be one of {choices}, got {getattr(config, name)!r}")


def require_types(config: object) -> None:
    """Refuses a number, choice or nested config of the wrong kind; NumPy's numbers become plain."""
    require_choices(config)
    for name, hint in typing.get_type_hints(type(config)).items():
        value, wanted = getattr(config, name), _NUMBERS.get(hint, hint)
        if (hint in _NUMBERS or dataclasses.is_dataclass(hint)) and not isinstance(value, wanted):
            raise UserError(f"{name} must be of type {hint.__name__}, got {value!r}")
        if hint in _NUMBERS:
            object.__setattr__(config, name, hint(value))


def given_or(config: Config | None, default: Config) -> Config:
    """A function's settings. Anything else in their place, such as a dictionary, is refused."""
    if config is not None and not isinstance(config, type(default)):
        raise UserError(f"give a {type(default).__name__}, not {config!r:.200}")
    return default if config is None else config


def from_json(kind: type[Config], saved: Mapping[str, Any]) -> Config:
    """Rebuilds a configuration, nested ones too. A field that is absent takes its default."""
    hints = typing.get_type_hints(kind)
    values = {}
    for field in dataclasses.fields(typing.cast(Any, kind)):
        if field.name in saved:
            hint, value = hints[field.name], saved[field.name]
            if isinstance(hint, type) and dataclasses.is_dataclass(hint):
                value = from_json(hint, dict(value))
            elif hint in (str, bool) and not isinstance(value, hint):
                raise TypeError(f"{field.name} must be of type {hint.__name__}")
            values[field.name] = tuple(value) if isinstance(value, list) else value
    return kind(**values)


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in record.items():
        is_nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return flat
