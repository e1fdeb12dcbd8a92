"""From traces and trajectories to reasons that people can read, and to tests of those reasons."""

from typing import TYPE_CHECKING

from runjax.lazy import on_first_use

if TYPE_CHECKING:
    from hexjax.explain.evaluation import Evaluation, evaluate
    from hexjax.explain.immediate import (
        Reason,
        attended_substrings,
        node_importance,
        reasons,
        sentence,
        triple_weights,
    )

__all__ = [
    "Evaluation",
    "Reason",
    "attended_substrings",
    "evaluate",
    "node_importance",
    "reasons",
    "sentence",
    "triple_weights",
]
__getattr__, __dir__ = on_first_use(
    __name__,
    {
        "evaluation": ["Evaluation", "evaluate"],
        "immediate": [
            "Reason",
            "attended_substrings",
            "node_importance",
            "reasons",
            "sentence",
            "triple_weights",
        ],
    },
)
