"""The description file, which makes a story playable that Jericho does not know."""

import dataclasses
import re
import signal
import tomllib
from pathlib import Path

from hexjax.games.commands import SLOT, refusal
from runjax import UserError
from runjax.files import read_text

_MAX_BYTES = 2**20
_MATCH_SECONDS = 0.2  # of CPU time, and less than the watchdog allows a command
_KINDS = {
    "templates": list,
    "max_score": int,
    "score": str,
    "victory": str,
    "death": str,
    "score_command": str,
}
_KIND_NAMES = {list: "a list of commands", int: "a whole number", str: "text in quotes"}


@dataclasses.dataclass(frozen=True)
class Description:
    templates: tuple[str, ...]
    max_score: int
    score: str
    """A regular expression whose one group is the score."""
    victory: str
    death: str
    score_command: str = ""
    """Run by save and restore when a reply does not show the score."""


class Patterns:
    """Matches a description's patterns. It is for a worker's main thread, since it takes a signal:
    nothing else can stop a regular expression that backtracks."""

    def __init__(self, description: Description) -> None:
        self.description, self._field = description, ""
        signal.signal(signal.SIGVTALRM, self._give_up)

    def find(self, field: str, reply: str) -> list[str]:
        self._field = field
        signal.setitimer(signal.ITIMER_VIRTUAL, _MATCH_SECONDS)
        try:
            return re.findall(getattr(self.description, field), reply)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _give_up(self, *_: object) -> None:
        raise UserError(
            f"the description's {self._field} pattern takes too long to match; "
            r"avoid a repeat within a repeat, such as (\w+ ?)+"
        )


def read_description(path: Path) -> Description:
    try:
        fields = tomllib.loads(read_text(path, "game description", _MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    if problem := _problem(fields):
        raise UserError(f"{path}: {problem}")
    spelled = (" ".join(template.lower().split()) for template in fields["templates"])
    templates = dict.fromkeys(re.sub(r"\bobj\b", SLOT, template) for template in spelled)
    for template in templates:
        if not template or template.count(SLOT) > 2:
            raise UserError(f"{path}: the template {template!r} needs a verb and at most two OBJ")
        if reason := refusal(template):
            raise UserError(f"{path}: remove the template {template!r}: {reason}")
    fields["templates"] = tuple(templates)
    return Description(**fields)


def _problem(fields: dict) -> str | None:
    for name, value in fields.items():
        if name not in _KINDS:
            return f"{name!r} is not a field; use {', '.join(_KINDS)}"
        if type(value) is not _KINDS[name]:
            return f"{name} must be {_KIND_NAMES[_KINDS[name]]}"
    if missing := [name for name in _KINDS if name not in fields and name != "score_command"]:
        return f"add {' and '.join(missing)}"
    if not fields["templates"] or not all(isinstance(entry, str) for entry in fields["templates"]):
        return 'templates must list commands such as "take OBJ"'
    for name in ("score", "victory", "death"):
        try:
            pattern = re.compile(fields[name])
        except (re.error, OverflowError, RecursionError) as error:
            return f"{name} is not a regular expression ({error}); write * as \\*"
        if pattern.search(""):
            return f"{name} matches any text; make it name the game's own words"
    if re.compile(fields["score"]).groups != 1:
        return r"score needs exactly one group, around the number, as in 'Score: (-?\d+)'"
    return refusal(fields.get("score_command", ""))
