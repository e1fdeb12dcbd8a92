"""Scores explainers against the true causes of an agent's choices, on games it has never seen."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hexjax.config.explain import EvaluateConfig
from hexjax.envs.batches import Batched
from hexjax.explain.playing import Player
from hexjax.explain.reasoning.policy import BATCH_SIZE, Policy
from hexjax.explain.reasoning.probing import Probe
from hexjax.explain.records import EpisodeRecord
from hexjax.explain.scoring.faithfulness import Explainer, is_setting, occlusion, probes, scores_of
from hexjax.explain.scoring.truth import Truth
from hexjax.knowledge import Triple
from hexjax.models.base import needs_of
from hexjax.runs import load
from hexjax.training.loading import TrainedAgent
from hexjax.training.sources import as_env
from hexjax.worlds.cooking import Cooking
from runjax import UserError, notebook
from runjax.progress import progress_bar

ALL = "all"
_KINDS = {"take": "take", "cook": "cook", "go": "go", "open": "open"}
_KINDS |= dict.fromkeys(("slice", "dice", "chop"), "cut")
Named = dict[str, list[Triple]]
"""By explainer, the facts that it names for a step, the first reason first."""


def chance(probe: Probe) -> np.ndarray:
    """[F] at random, but the same whenever a step is met again."""
    return np.random.default_rng(probe.episode.observation.world).random(len(probe.triples))


BASELINES: dict[str, Explainer] = {
    "attention": Probe.attention,
    "text_attention": Probe.text_attention,
    "integrated_gradients": Probe.integrated_gradients,
    "occlusion": occlusion,
    "chance": chance,
}


@dataclasses.dataclass(frozen=True)
class Scores:
    counts: dict[str, dict[str, collections.Counter[str]]]
    """By explainer and kind of choice: its `steps`, those that are `caused`, and those of each of
    the three measures in `records`."""
    share: float
    """Of the maximum score, that the agent earned."""

    def records(self) -> list[dict[str, object]]:
        """A row for each explainer and kind of choice.

        Of the steps that have a cause: `first`, where the first reason is one, and `missed`, where
        none is named. Of all steps: `idle`, where a fact is named that decides nothing.
        """
        return [
            {"explainer": name, "choice": kind, "steps": own["steps"], "caused": own["caused"]}
            | {
                key: own[key] / own["caused"] if own["caused"] else None
                for key in ("first", "missed")
            }
            | {"idle": own["idle"] / own["steps"]}
            for name, kinds in self.counts.items()
            for kind, own in sorted(kinds.items())
        ]

    def _repr_html_(self) -> str:
        return notebook.records_table(self.records())


def score_explainers(
    run: str | Path | TrainedAgent,
    game: str | Cooking = "cooking-4",
    explainers: Mapping[str, Explainer] = BASELINES,
    *,
    episodes: int = 100,
    top_k: int = 3,
    seed: int = 0,
    split: str = "test",
    progress: bool = False,
) -> Scores:
    """Plays an agent, and scores `because` and the `explainers` at every step.

    Args:
        game: a level, or any `Cooking`.
        explainers: each names the `top_k` triples that it scores highest, but none that it scores
            -inf, and never the map. One that scores all alike is left out.
    """
    trained = run if isinstance(run, TrainedAgent) else load(run)
    if not needs_of(trained.agent).any_graph:
        raise UserError(f"{trained.config.agent} reads no graph, so it has no facts to name")
    if not isinstance(env := as_env(game, split), Cooking):
        raise UserError("true causes are known only in cooking; give a level such as cooking-4")
    counts: dict[str, dict[str, collections.Counter[str]]]
    counts = collections.defaultdict(lambda: collections.defaultdict(collections.Counter[str]))
    with (
        trained.open(env) as envs,
        progress_bar("episodes", episodes, shown=progress) as show,
    ):
        played = Player(trained, EvaluateConfig(episodes, seed=seed, top_k=top_k)).episodes(envs)
        shares = []
        while records := list(itertools.islice(played, BATCH_SIZE)):
            named = _named(Policy(trained, envs.spec.slots), envs, records, explainers, top_k)
            for record, own in zip(records, named, strict=True):
                commands = [step["command"] for step in record["steps"]]
                truth = Truth(env, trained.agent, trained.params, record["emulator_seed"], commands)
                for name, kind, tally in _tallies(truth, record, own):
                    counts[name][kind].update(tally)
                    counts[name][ALL].update(tally)
                shares.append(record["score"] / record["max_score"])
            show(len(shares), "")
    speaks = {name: dict(own) for name, own in counts.items() if own[ALL]["named"]}
    return Scores({"because": dict(counts["because"])} | speaks, float(np.mean(shares)))


def _named(
    policy: Policy,
    envs: Batched,
    records: Sequence[EpisodeRecord],
    explainers: Mapping[str, Explainer],
    top_k: int,
) -> list[list[Named]]:
    """For each step of each episode."""
    named = [
        [{"because": [Triple(*r["triple"]) for r in step["explanation"]]} for step in each["steps"]]
        for each in records
    ]
    waiting, every = list(map(iter, named)), [range(len(each)) for each in named]
    for episode, probe in probes(policy, envs, records, every) if explainers else ():
        step = next(waiting[episode])
        for name, explainer in explainers.items():
            scores = scores_of(name, explainer, probe)
            order = [at for at in np.argsort(-scores, kind="stable") if scores[at] > -np.inf]
            facts = [probe.triples[at] for at in order if not is_setting(probe.triples[at])]
            step[name] = facts[:top_k] if len(set(scores.tolist())) > 1 else []
    return named


def _tallies(
    truth: Truth, record: EpisodeRecord, named: Sequence[Named]
) -> Iterator[tuple[str, str, dict[str, int]]]:
    known = [list(map(Triple._make, step["triples"])) for step in record["steps"]]
    truth.try_each(set().union(*known))
    causes = [{t for t in own if truth.is_cause(at, t)} for at, own in enumerate(known)]
    doubtful = {
        (at, name): [fact for fact in facts if fact not in causes[at]]
        for at, step in enumerate(named)
        for name, facts in step.items()
    }
    truth.try_together(facts for facts in doubtful.values() if len(facts) > 1)
    for (at, name), rest in doubtful.items():
        facts, true = named[at][name], causes[at] | truth.are_causes(at, rest)
        tally = {"steps": 1, "named": bool(facts), "idle": not true.issuperset(facts)}
        if causes[at]:
            is_missed = true.isdisjoint(facts)
            tally |= {"caused": 1, "first": bool(facts) and facts[0] in true, "missed": is_missed}
        kind = _KINDS.get(record["steps"][at]["command"].partition(" ")[0], "other")
        yield name, kind, {key: int(count) for key, count in tally.items()}
