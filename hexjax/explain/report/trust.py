"""The words of "How far to trust it": a verdict, and what each row of its tables is."""

from hexjax.explain.english import listed
from hexjax.explain.explanations import Measures
from hexjax.explain.report.contents import Contents

EXPLAINERS = {
    "because": 'The things in the "Because" lines. At a step with no reason it names nothing',
    "attention": "The paper's reasons: the triples with the most attention",
    "occlusion": "The triples that cost the most when deleted one at a time",
    "gradient": "The triples with the highest gradient times input",
    "random": "Triples drawn at random from all that the agent is given",
    "random_nearby": "Triples drawn at random from those about this room and the inventory",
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
    """One sentence on what has been tested, and how it came out."""
    counts, told, parts = contents.counts, contents.told, []
    if counts["explained"]:
        parts.append(
            f"every fact told as a reason passed a test on the agent ({counts['explained']:,} of "
            f"the {counts['tested']:,} steps shown have one)"
        )
    elif counts["tested"]:
        parts.append("no fact passed its test, so no command shown here is given a reason")
    elif counts["attended"]:
        parts.append(_of_attention(told.faithfulness if told else {}))
    goals = told.temporal if told else ()
    if claims := [claim["verified"] for goal in goals for claim in goal["claims"]]:
        parts.append(f"replays of the game confirm {sum(claims):,} of {len(claims):,} causes")
    sentence = listed(parts, ", and ") or "nothing on this page has been tested"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _of_attention(table: dict[str, Measures]) -> str:
    own, chance = (
        table.get(n, {}).get("comprehensiveness") for n in ("attention", "random_nearby")
    )
    opening = "the reasons only show where the attention went"
    if own is None or chance is None:
        return f"{opening}, and have not been tested"
    return (
        f"{opening}: deleting them lowers a command's probability by {own:.2f} on average, "
        f"against {chance:.2f} for random facts"
    )
