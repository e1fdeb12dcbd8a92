"""Whether to trust an agent's reasons, by a test that did not choose them."""

from collections.abc import Mapping

from hexjax.explain.english import listed
from hexjax.explain.explanations import Measures

CHANCE = "random", "random_nearby", "other_steps"
UNCHECKED = (
    "The reasons have had no independent check yet; hexjax explain gives them one, "
    "if the episodes are in their agent's own folder."
)
_LEAST_CONFIDENCE, _LEAST_STEPS = 0.25, 10


def kept(row: Measures, sanity: Measures) -> float:
    """The command's mean probability with only the triples that an explainer names."""
    return (sanity["probability"] or 0) - (row["sufficiency"] or 0)


def verdict_on_reasons(table: Mapping[str, Measures], sanity: Measures | None) -> str:
    """From what `measure_faithfulness` returns. Reasons must keep more than chance does."""
    if not sanity or (confidence := sanity.get("confidence")) is None:
        return UNCHECKED
    steps, lead, error = (sanity.get(name) for name in ("steps", "lead", "lead_error"))
    if confidence < _LEAST_CONFIDENCE:
        return (
            f"This agent is too near random to have reasons: at {sanity['drawn']:.0f} steps, its "
            f"likeliest command had a probability of {confidence:.2f} on average."
        )
    if lead is None:
        return f"None of {sanity['drawn']:.0f} steps has a fact as its reason, to be checked."
    if sanity.get("choice") == 0:
        return (
            f"The reasons cannot be checked: at the {steps:.0f} steps of {sanity['drawn']:.0f} "
            "that have any, they are all the facts that the agent knew."
        )
    if error is None or (steps or 0) < _LEAST_STEPS:
        return (
            f"Only {steps:.0f} of {sanity['drawn']:.0f} steps, in {sanity['episodes']:.0f} "
            "episodes, have a fact as their reason, which is too few to check."
        )
    own = kept(table.get("because") or table["attention"], sanity)
    return (
        f"{'The reasons pass their check' if lead > error else 'Do not trust the reasons'}: with "
        f"only them a command has a probability of {own:.2f}, and by chance at best "
        f"{own - lead:.2f} (a lead of {lead:.2f} ± {error:.2f}, at {steps:.0f} steps of "
        f"{sanity['episodes']:.0f} episodes). Chance is the rows {listed(CHANCE)}."
    )
