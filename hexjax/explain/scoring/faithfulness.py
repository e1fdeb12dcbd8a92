"""Whether the triples that an explainer names decide the command (DeYoung et al., 2020)."""

import collections
import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import jax
import numpy as np
import scipy

from hexjax.envs.batches import Batched
from hexjax.envs.packing import Tree
from hexjax.explain.explanations import Measures
from hexjax.explain.reasoning.because import LEAST_PROBABILITY
from hexjax.explain.reasoning.facts import thing_of
from hexjax.explain.reasoning.policy import BATCH_SIZE, Policy
from hexjax.explain.reasoning.probing import Probe, play
from hexjax.explain.records import EpisodeRecord, StepRecord
from hexjax.explain.scoring.verdicts import CHANCE
from hexjax.knowledge import Triple
from hexjax.knowledge.facts import EXIT
from hexjax.models.base import needs_of
from hexjax.training.loading import TrainedAgent
from runjax import UserError, statistics

Explainer = Callable[[Probe], np.ndarray]
"""Scores each of `probe.triples`; the highest are its explanation."""
_DRAWS = 4  # of each random explainer, at every step


def occlusion(probe: Probe) -> np.ndarray:
    """[F] ranks the triples by how far the command's probability falls without each."""
    return -probe.probability(~np.eye(len(probe.triples), dtype=bool))


def measure_faithfulness(
    trained: TrainedAgent,
    envs: Batched,
    records: Sequence[EpisodeRecord],
    *,
    steps: int,
    top_k: int,
    seed: int,
    explainers: Mapping[str, Explainer],
    of_likeliest: bool = False,
) -> tuple[dict[str, Measures], Measures | None]:
    """The table by explainer and the checks on it, at `steps` drawn from the episodes.

    Where reasons were told, each explainer names as many triples as they cover. A step with no
    reason but its room is then left out, unless all are so.

    Args:
        of_likeliest: tests the agent's likeliest command, for episodes that another one played.
    """
    if not needs_of(trained.agent).any_graph:
        return {}, None
    rng = np.random.default_rng(seed)
    share = -(-steps // len(records))
    wanted = [set(rng.permutation(len(record["steps"]))[:share].tolist()) for record in records]
    drawn = [record["steps"][at] for record, own in zip(records, wanted, strict=True) for at in own]
    is_told = not of_likeliest and any("because" in step for step in drawn)
    has_facts = is_told and any(not all(map(is_setting, _reasons(step))) for step in drawn)
    shuffled = with_random_weights(trained.params, rng)
    falls: dict[str, dict[int, list]] = collections.defaultdict(dict)
    checks, confidences = [], []
    for episode, probe in probes(Policy(trained, envs.spec.slots), envs, records, wanted):
        command = probe.likeliest() if of_likeliest else probe.command
        probe = dataclasses.replace(
            probe, command=command, reasons=probe.reasons if has_facts else None
        )
        if not (probe.is_nearby.any() and probe.envs.readings(probe.command)):
            continue
        confidences.append(probe.confidence)
        if probe.reasons is not None and all(map(is_setting, probe.reasons)):
            continue
        scores = explainer_scores(probe, shuffled, rng)
        scores |= {name: scores_of(name, mine, probe) for name, mine in explainers.items()}
        tops = named_triples(probe, scores, top_k)
        if probe.reasons:
            others = [*filter(None, map(_reasons, records[episode]["steps"]))]
            picks = rng.integers(len(others), size=_DRAWS)
            tops["other_steps"] = np.array([_covered(probe, others[at]) for at in picks])
        probability, by_name = _falls(probe, tops)
        for name, fall in by_name.items():
            falls[name].setdefault(episode, []).append(fall)
        has_choice = tops["random"][0].sum() < sum(not is_setting(t) for t in probe.triples)
        checks.append({"probability": probability, "choice": has_choice} | _likeness(scores, tops))
    if not checks:
        return {}, None
    # Steps of one episode are alike, so episodes are what is averaged.
    means = {name: np.array([np.mean(f, 0) for f in own.values()]) for name, own in falls.items()}
    sanity = {"drawn": len(confidences), "confidence": statistics.mean(confidences)}
    sanity |= {"steps": len(checks), "episodes": len(falls["random"])}
    sanity |= statistics.mean(checks) | (
        {"lead": None} if is_told and not has_facts else _lead(means)
    )
    return {name: _row(own) for name, own in means.items()}, sanity


def is_setting(triple: Triple) -> bool:
    """Where the player is, and the ways that it has walked."""
    return not thing_of(triple) and triple.subject != EXIT


def probes(
    policy: Policy,
    envs: Batched,
    records: Sequence[EpisodeRecord],
    wanted: Sequence[Collection[int]],
) -> Iterator[tuple[int, Probe]]:
    """Plays episodes again, and yields (place in `records`, probe) at their `wanted` steps."""
    for first in range(0, len(records), BATCH_SIZE):
        batch = records[first : first + BATCH_SIZE]
        seeds = [record["emulator_seed"] for record in batch]
        scripts = [[step["command"] for step in record["steps"]] for record in batch]
        limit = 1 + max(max(steps, default=-1) for steps in wanted[first : first + BATCH_SIZE])
        for index, played in enumerate(play(policy, envs, seeds, limit, scripts)):
            for at in (at for at in played if index in wanted[first + at]):
                step, probe = batch[at]["steps"][index], played[at].probe
                if "because" in step:
                    probe = dataclasses.replace(probe, reasons=_reasons(step))
                yield first + at, probe


def with_random_weights(params: Tree, rng: np.random.Generator) -> Tree:
    """Shuffled within each array."""
    return jax.tree.map(lambda leaf: jax.device_put(rng.permuted(np.asarray(leaf))), params)


def explainer_scores(
    probe: Probe, shuffled: Tree, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """By each of our explainers that suits the agent, [F]; for the random ones, [draws, F]."""
    noise = rng.random((_DRAWS, len(probe.triples)))
    scores = {
        "attention": probe.attention(),
        "occlusion": occlusion(probe),
        "gradient": probe.gradient(),
        "random": noise,
        "random_nearby": noise + probe.is_nearby,
        "random_weights": probe.attention(shuffled),
    }
    if not scores["attention"].any():
        del scores["attention"], scores["random_weights"]
    if not scores["gradient"].any():  # a graph encoder that ignores `Nodes.scales`
        del scores["gradient"]
    return scores


def named_triples(
    probe: Probe, scores: Mapping[str, np.ndarray], top_k: int
) -> dict[str, np.ndarray]:
    """By explainer, [draws, F] its top triples. A tested reason has all those of its things."""
    tops = {}
    if probe.reasons is not None:
        tops["because"] = np.array([_covered(probe, probe.reasons)])
        top_k = max(tops["because"].sum(), 1)
    is_free = np.array(list(map(is_setting, probe.triples)))  # kept in any case, so never named
    others = {name: np.where(is_free, -np.inf, np.atleast_2d(s)) for name, s in scores.items()}
    return tops | {name: top_triples(each, top_k) for name, each in others.items()}


def _reasons(step: StepRecord) -> list[Triple]:
    """None of a command that was drawn by chance, which has no probability to keep."""
    is_meant = step.get("probability", 1) >= LEAST_PROBABILITY
    return [Triple(*reason["triple"]) for reason in step["explanation"] * is_meant]


def _covered(probe: Probe, reasons: Sequence[Triple]) -> list[bool]:
    things = {name for reason in reasons for name in reason[::2]}
    return [triple in reasons or thing_of(triple) in things for triple in probe.triples]


def top_triples(scores: np.ndarray, count: int) -> np.ndarray:
    """[V, F] True at the `count` highest of each row of `scores` [V, F]."""
    return np.argsort(np.argsort(-scores, kind="stable")) < count


def scores_of(name: str, explainer: Explainer, probe: Probe) -> np.ndarray:
    scores = np.asarray(explainer(probe), float)
    if scores.shape != (len(probe.triples),) or np.isnan(scores).any():
        raise UserError(f"the explainer {name} must give a number for each of probe.triples")
    return scores


def _falls(probe: Probe, tops: dict[str, np.ndarray]) -> tuple[float, dict[str, np.ndarray]]:
    """The command's probability, and its fall without each top, and with only that and the map."""
    named = np.concatenate(list(tops.values()))
    alone = named | list(map(is_setting, probe.triples))
    whole, *rest = probe.probability(np.concatenate([named[:1] | True, ~named, alone]))
    falls = whole - np.reshape(rest, (2, -1)).T
    parts = np.split(falls, np.cumsum([len(top) for top in tops.values()]))
    return whole, {name: part.mean(axis=0) for name, part in zip(tops, parts, strict=False)}


def _likeness(scores: dict[str, np.ndarray], tops: dict[str, np.ndarray]) -> Measures:
    """How far attention stays the same under random weights (Adebayo et al., 2018)."""
    if "attention" not in scores:
        return dict.fromkeys(("overlap", "chance_overlap", "rank_correlation"))
    nearby = scores["attention"] > 0
    top = tops["attention"][0] & nearby
    pair = scores["attention"][nearby], scores["random_weights"][nearby]
    is_ranked = all(np.ptp(weights) > 0 for weights in pair)
    return {
        "overlap": tops["random_weights"][0][top].mean() if top.any() else None,
        "chance_overlap": top.sum() / nearby.sum(),
        "rank_correlation": scipy.stats.spearmanr(*pair).statistic if is_ranked else None,
    }


def _lead(means: Mapping[str, np.ndarray]) -> Measures:
    """How much more of the probability the shown reasons keep than the best row of chance."""
    if (shown := means.get("because", means.get("attention"))) is None:
        return {}
    chance = min((means[name][:, 1] for name in CHANCE if name in means), key=np.mean)
    leads = (chance - shown[:, 1]).tolist()
    return {"lead": statistics.mean(leads), "lead_error": statistics.half_interval(leads)}


def _row(means: np.ndarray) -> Measures:
    """From the two falls [episodes, 2]."""
    row: Measures = {}
    for name, column in zip(("comprehensiveness", "sufficiency"), means.T.tolist(), strict=True):
        row |= {name: statistics.mean(column), f"{name}_error": statistics.half_interval(column)}
    return row
