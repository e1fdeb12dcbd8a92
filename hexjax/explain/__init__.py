"""From traces to reasons that people can read."""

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
