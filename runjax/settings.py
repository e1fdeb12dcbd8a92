"""Configuration dataclasses: checks on their fields, and JSON."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from runjax.errors import UserError

Config = TypeVar("Config")
_NUMBERS: dict[Any, Any] = {int: numbers.Integral, float: numbers.Real}


def require_range(config: object, low: float, high: float, *fields: str) -> None:
    """Refuses, by name, a field that is neither None nor a finite number from `low` to `high`."""
    for name in fields:
        value = getattr(config, name)
        if value is not None and not (low <= value <= high and -math.inf < value < math.inf):
            bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise UserError(f"{name} must be {bounds}, got {value}")


def require_at_least(config: object, low: float, *fields: str) -> None:
    """Refuses, by name, a field below `low`."""
    require_range(config, low, math.inf, *fields)


def require_positive(config: object, *fields: str) -> None:
    """Refuses, by name, a field that is not a finite number above zero."""
    for name in fields:
        value = getattr(config, name)
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"{name} must be above 0, got {value}")


def _hints(config: object) -> Iterator[tuple[str, Any]]:
    """Each field's type. An optional field has that of what it holds."""
    for name, hint in typing.get_type_hints(type(config)).items():
        others = [each for each in typing.get_args(hint) if each is not type(None)]
        is_optional = len(others) == 1 and len(typing.get_args(hint)) == 2
        if not is_optional or getattr(config, name) is not None:
            yield name, others[0] if is_optional else hint


def require_types(config: object) -> None:
    """Refuses a number, choice or nested config of the wrong kind; NumPy's numbers become plain."""
    for name, hint in _hints(config):
        value, wanted = getattr(config, name), _NUMBERS.get(hint, hint)
        if typing.get_origin(hint) is Literal and value not in hint.__args__:
            choices = ", ".join(map(str, hint.__args__))
            raise UserError(f"{name} must be one of {choices}, got {value!r}")
        is_checked = hint in _NUMBERS or dataclasses.is_dataclass(hint)
        if is_checked and (isinstance(value, bool) or not isinstance(value, wanted)):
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


def filled_in(record: Mapping[str, Any], implied: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings, with those of `implied` that they lack."""
    both = (name for name in implied if isinstance(implied[name], dict) and name in record)
    return {**implied, **record} | {name: filled_in(record[name], implied[name]) for name in both}


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in record.items():
        is_nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return flat
