"""What the folders of earlier releases mean. No other code knows of them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memjax.dnc.config import DNCConfig
from memjax.rl.config import TMazeConfig
from memjax.supervised.config import BABI, FitConfig
from runjax import runs
from runjax.runs import Kind
from runjax.settings import inherited

_NEW_DEFAULTS = {"grow_memory", "abbreviations", "batch_size", "learning_rate", "averaging"}
_NEW_DEFAULTS |= {"max_gradient_norm", "restart_reads", "write_dropout", "read_heads"}
_NEW_DEFAULTS |= {"hidden_size", "word_size", "cells"}
# How a run was trained if it does not record a setting.
_DNC = DNCConfig(restart_reads=False)
_FIT = FitConfig(
    dnc=_DNC, grow_memory=False, abbreviations=False, target="class", learn_vectors=False
)
FIT = Kind("memjax train", dataclasses.asdict(_FIT))
TMAZE = Kind("memjax tmaze", dataclasses.asdict(TMazeConfig(dnc=_DNC)))


def resumed(config: Any, out: str | Path, kind: Kind) -> Any:
    """`config`, with the settings that the user left out taken from any run at `out`.

    A preset or `dataclasses.replace` gives every field, and so today's defaults where version 1
    had others. A run of that version keeps its own.
    """
    if not (run := runs.existing(out, kind)):
        return config
    saved = run.settings(type(config))
    config = inherited(config, saved)
    if saved.dnc.restart_reads:
        return config
    if not isinstance(config, FitConfig):
        return dataclasses.replace(config, dnc=dataclasses.replace(config.dnc, restart_reads=False))
    if saved.abbreviations:  # a later run, whose user turned `restart_reads` off
        return config
    presets = FitConfig(), BABI
    dnc = _recorded(config.dnc, saved.dnc, [preset.dnc for preset in presets])
    return dataclasses.replace(_recorded(config, saved, presets), dnc=dnc)


def _recorded(asked: Any, saved: Any, presets: Sequence[Any]) -> Any:
    """`asked`, with the run's values where it has one of the new defaults."""
    fields = vars(asked).keys() & _NEW_DEFAULTS
    usual = (f for f in fields if any(getattr(p, f) == getattr(asked, f) for p in presets))
    return dataclasses.replace(asked, **{field: getattr(saved, field) for field in usual})
