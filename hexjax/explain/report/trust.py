"""The words of "How far to trust it": a verdict, and what each row of its tables is."""

from hexjax.explain.report.contents import Contents
from hexjax.explain.scoring.verdicts import UNCHECKED, verdict_on_reasons

EXPLAINERS = {
    "because": 'All the triples about the things in the "Because" line',
    "attention": "The paper's reasons: the triples with the most attention",
    "occlusion": "The triples that cost the most when deleted one at a time",
    "gradient": "The triples with the highest gradient times input",
    "random": "Triples drawn at random from all that the agent is given",
    "random_nearby": "Triples drawn at random from those about this room and the inventory",
    "other_steps": "The reasons that were given for other steps of the episode",
    "random_weights": "Attention, in a copy of the agent whose weights are shuffled",
}
_FILTERS = {
    "bayes": "come first in nearly all episodes with this outcome",
    "calm": "lead a language model to propose a later command",
    "semantic": "share a thing or a room with a later step, scored, or have a high value",
}
_BASELINES = {
    "none": "No filter: every step that scored or added a triple",
    "random": "Earlier steps drawn at random, as many as the last filters keep",
    "rewarded": "The earlier steps that scored",
    "memory": "The three steps that the agent's memory read most",
    "recent": "The three steps just before",
}


def describe_filters(name: str) -> str:
    """A row of the ablation, such as "bayes+semantic"."""
    rules = [_FILTERS[part] for part in name.split("+") if part in _FILTERS]
    return _BASELINES.get(name) or (f"Steps that {'; and '.join(rules)}" if rules else "")


def verdict(contents: Contents) -> str:
    """What has been tested, and how it came out."""
    counts, told, parts = contents.counts, contents.told, []
    if counts["tested"] or counts["attended"]:
        parts.append(verdict_on_reasons(told.faithfulness, told.sanity) if told else UNCHECKED)
    parts += filter(None, [contents.habits.route])
    goals = told.temporal if told else ()
    if claims := [claim["verified"] for goal in goals for claim in goal["claims"]]:
        parts.append(f"Replays of the game confirm {sum(claims):,} of {len(claims):,} causes.")
    return " ".join(parts) or "Nothing on this page has been tested."
