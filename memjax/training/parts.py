"""What a user passes in to a run, which records its name and never imports it."""

import dataclasses

from memjax.dnc.addressing import FULL, SIMPLIFIED, Addressing
from runjax.errors import UserError
from runjax.names import Named, is_unnamed
from runjax.runs import Run

Rule = Addressing | Named[Addressing] | None
_RULES = {"full-dnc": FULL, "lstm": None}


def rule_of(model: str, addressing: Rule) -> Addressing | None:
    """The user's addressing rule, or else that of the `model`; None for the plain LSTM."""
    if addressing is not None and model not in ("auto", "dnc"):
        raise UserError(f'an addressing rule needs the model "dnc", not {model!r}')
    if isinstance(addressing, Named):
        return dataclasses.replace(addressing.part, name=addressing.name)
    return addressing or _RULES.get(model, SIMPLIFIED)


def require_recorded(run: Run, **names: str | None) -> None:
    """Refuses to load a run with other parts than it was trained with."""
    for part, name in names.items():
        recorded = run.config.get(part)
        if name != recorded and not (name and is_unnamed(recorded)):
            raise UserError(f"{run.path} was trained with the {part} {recorded!r}; pass it again")
