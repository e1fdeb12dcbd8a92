"""Scores every explainer on a game with known answers.

python experiments/ground_truth.py RUN...

The runs are of one agent and one game, whose answers are in GAME.truth.toml beside its story file.
It writes results/ground_truth_GAME.json, and for The Courier the table of docs/results.md.
"""

import collections
import tomllib
from pathlib import Path

import numpy as np
import tyro
from recording import record, splice

import hexjax
from hexjax.explain.playing import Player
from hexjax.explain.reasoning.facts import thing_of
from hexjax.explain.reasoning.policy import Policy
from hexjax.explain.scoring.faithfulness import (
    explainer_scores,
    named_triples,
    probes,
    with_random_weights,
)
from hexjax.knowledge import Triple
from runjax.devices import prepare_process
from runjax.tables import markdown_table

TOP_K = 3


def right_choice(step: dict, truth: dict) -> tuple[str, Triple] | None:
    """The kind of choice that a step made rightly, and the fact that decided it."""
    for kind, choice in truth["choices"].items():
        fact = choice["facts"].get(step.get("wording", step["command"]))
        known = list(map(list, step["triples"]))
        if fact in known and ["you", "in", choice["room"]] in known:
            return kind, Triple(*fact)
    return None


def is_about(triple: Triple, fact: Triple) -> bool:
    """Any triple of the deciding thing counts, unless it is the thing's state that decides."""
    return triple == fact if fact.relation == "is" else thing_of(triple) == thing_of(fact)


def score_run(run: Path, episodes: int, seed: int) -> dict:
    trained, rng = hexjax.load(run), np.random.default_rng(seed)
    truth = tomllib.loads(trained.story.with_suffix(".truth.toml").read_text())
    facts = [Triple(*f) for choice in truth["choices"].values() for f in choice["facts"].values()]
    varying = {*truth["decoys"], *map(thing_of, facts)}
    shuffled = with_random_weights(trained.params, rng)
    tallies = collections.defaultdict(lambda: collections.defaultdict(collections.Counter))
    with trained.open() as envs:
        records = list(Player(trained, hexjax.EvaluateConfig(episodes, seed=seed)).episodes(envs))
        choices = [
            {at: made for at, step in enumerate(r["steps"]) if (made := right_choice(step, truth))}
            for r in records
        ]
        waiting = [iter(made.values()) for made in choices]
        for episode, probe in probes(Policy(trained, envs.spec.slots), envs, records, choices):
            kind, fact = next(waiting[episode])
            scores, triples = explainer_scores(probe, shuffled, rng), probe.triples
            firsts = {name: [triples[np.atleast_2d(s)[0].argmax()]] for name, s in scores.items()}
            firsts["because"] = probe.reasons[:1]
            for name, tops in named_triples(probe, scores, TOP_K).items():
                named = {thing_of(triples[at]) for at in np.flatnonzero(tops[0])}
                tallies[name][kind].update(
                    choices=1,
                    first=int(any(is_about(triple, fact) for triple in firsts[name])),
                    decoy=int(bool(named & (varying - {thing_of(fact)}))),
                )
    return {
        "game": envs.game.name,
        "agent": trained.config.agent,
        "seed": trained.config.seed,
        "env_steps": trained.env_steps,
        "share_of_points": np.mean([r["score"] / r["max_score"] for r in records]),
        "kinds": list(truth["choices"]),
        "explainers": tallies,
    }


def table(runs: list[dict]) -> str:
    """Over all the runs together."""
    kinds = runs[0]["kinds"]

    def cell(name: str, kind: str) -> str:
        t = sum((run["explainers"][name][kind] for run in runs), collections.Counter())
        return f"{t['first'] / t['choices']:.0%} / {t['decoy'] / t['choices']:.0%}" if t else "-"

    rows = [[f"`{name}`", *(cell(name, kind) for kind in kinds)] for name in runs[0]["explainers"]]
    return markdown_table(["Deciding fact first / decoy named", *map(str.capitalize, kinds)], rows)


def main(runs: list[Path], /, episodes: int = 100, seed: int = 1000) -> None:
    prepare_process()
    scored = [score_run(run, episodes, seed) for run in runs]
    game, agent = scored[0]["game"], scored[0]["agent"]
    suffix = "_explorer" * (agent == "explorer")
    record(f"ground_truth_{game}{suffix}", episodes=episodes, runs=scored)
    print(table(scored))
    if (game, suffix) == ("courier", ""):
        splice("results.md", "ground_truth", table(scored))


if __name__ == "__main__":
    tyro.cli(main)
