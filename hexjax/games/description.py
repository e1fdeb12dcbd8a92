"""How to play and score a story, and the file in which a user may say so."""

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
    "defeat": str,
    "score_command": str,
    "opening": list,
}
_KIND_NAMES = {list: "a list of commands", int: "a whole number", str: "text in quotes"}


@dataclasses.dataclass(frozen=True)
class Description:
    """What is left empty comes from Jericho, or else from the story itself."""

    templates: tuple[str, ...] = ()
    max_score: int = 0
    score: str = ""
    """A regular expression whose one group is the score."""
    victory: str = ""
    death: str = ""
    defeat: str = ""
    score_command: str = ""
    """Run by save and restore when a reply does not show the score."""
    opening: tuple[str, ...] | None = None
    """What is typed before an episode begins, to get past prompts and questions."""
    score_address: int = 0
    """Of the variable that holds the score. It is found by experiment, and is in no file."""
    score_tag: int = 0
    """What that variable holds at no points. Dialog marks its numbers with a high bit."""
    has_hidden_score: bool = False
    """Whether the story tells of a score that could not be followed."""


class Patterns:
    """Matches a description's patterns. It is for a worker's main thread, since it takes a signal:
    nothing else can stop a regular expression that backtracks."""

    def __init__(self, description: Description) -> None:
        self.description, self._field = description, ""
        signal.signal(signal.SIGVTALRM, self._give_up)

    def find(self, field: str, reply: str) -> list[str]:
        if not (pattern := getattr(self.description, field)):
            return []
        self._field = field
        signal.setitimer(signal.ITIMER_VIRTUAL, _MATCH_SECONDS)
        try:
            return re.findall(pattern, reply)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _give_up(self, *_: object) -> None:
        raise UserError(
            f"the description's {self._field} pattern takes too long to match; "
            r"avoid a repeat within a repeat, such as (\w+ ?)+"
        )


def read_description(path: Path) -> Description:
    try:
        text = read_text(path, "game description", _MAX_BYTES)
        fields = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a page
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    if problem := _problem(fields):
        raise UserError(f"{path}: {problem}")
    spelled = (" ".join(template.lower().split()) for template in fields.get("templates", ()))
    templates = dict.fromkeys(re.sub(r"\bobj\b", SLOT, template) for template in spelled)
    for template in templates:
        if not template or template.count(SLOT) > 2:
            raise UserError(f"{path}: the template {template!r} needs a verb and at most two OBJ")
        if reason := refusal(template):
            raise UserError(f"{path}: remove the template {template!r}: {reason}")
    fields["templates"] = tuple(templates)
    if "opening" in fields:
        fields["opening"] = tuple(fields["opening"])
    return Description(**fields)


def _problem(fields: dict) -> str | None:
    for name, value in fields.items():
        if name not in _KINDS:
            return f"{name!r} is not a field; use {', '.join(_KINDS)}"
        if type(value) is not _KINDS[name]:
            return f"{name} must be {_KIND_NAMES[_KINDS[name]]}"
        if isinstance(value, list) and not all(isinstance(entry, str) for entry in value):
            return f"{name} must list commands, each in quotes"
    for name in sorted(fields.keys() & {"score", "victory", "death", "defeat"}):
        try:
            pattern = re.compile(fields[name])
        except (re.error, OverflowError, RecursionError) as error:
            return f"{name} is not a regular expression ({error}); write * as \\*"
        if pattern.search(""):
            return f"{name} matches any text; make it name the game's own words"
    if "score" in fields and re.compile(fields["score"]).groups != 1:
        return r"score needs exactly one group, around the number, as in 'Score: (-?\d+)'"
    refusals = (refusal(key, is_key=True) for key in fields.get("opening", ()))
    return next(filter(None, refusals), refusal(fields.get("score_command", "")))
