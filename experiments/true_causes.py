"""Scores explainers against the true causes of an agent's choices in unseen cooking games.

    python experiments/true_causes.py RUN... [--stories FOLDER] [--explainer MODULE:FUNCTION]

The runs are of one agent. FOLDER has story files by `tw-make tw-cooking`, in which the right cuts
and cookings should have the recipe as their first reason.
"""

import collections
import itertools
import json
import pkgutil
import tempfile
from pathlib import Path

import tyro
from recording import RESULTS, record, require_committed_code, splice

import hexjax
from hexjax.explain import BASELINES, score_explainers
from runjax.tables import markdown_table

KINDS = ("take", "cut", "cook", "go", "open", "other", "all")


def recipe_first(trained: hexjax.TrainedAgent, stories: Path) -> dict[str, int]:
    config = hexjax.EvaluateConfig(1, max_commands=100)
    with tempfile.TemporaryDirectory() as out:
        episodes = list(hexjax.evaluate(trained, config, game=stories, out=out).trajectories())
    counts = collections.Counter(stories=len(episodes))
    for steps in (episode["steps"] for episode in episodes):
        for before, step in itertools.pairwise(steps):
            verb, _, rest = step["command"].partition(" with ")[0].partition(" ")
            if verb in ("slice", "dice", "chop", "cook") and step["score"] > before["score"]:
                ways = (
                    ("fried", "roasted", "grilled")
                    if verb == "cook"
                    else ("sliced", "diced", "chopped")
                )
                firsts = [reason["triple"] for reason in step["explanation"][:1]]
                counts.update(right=1, first=any([rest, "needs", way] in firsts for way in ways))
    return counts


def table(results: list[dict]) -> str:
    totals = collections.defaultdict(lambda: collections.defaultdict(collections.Counter))
    for counts in (result["counts"] for result in results):
        for name, kinds in counts.items():
            for kind, own in kinds.items():
                totals[name][kind].update(own)
    rows = [
        [
            f"`{name}`",
            *(f"{own[kind]['first'] / max(own[kind]['caused'], 1):.1%}" for kind in KINDS),
            f"{own['all']['idle'] / own['all']['steps']:.1%}",
            f"{own['all']['missed'] / own['all']['caused']:.1%}",
            f"{own['all']['steps']:,}",
        ]
        for name, own in totals.items()
    ]
    titles = "Names an idle fact", "Names no cause", "Steps"
    return markdown_table(["Explainer", *map(str.capitalize, KINDS), *titles], rows)


def main(
    runs: list[Path],
    /,
    stories: Path | None = None,
    explainer: tuple[str, ...] = (),
    episodes: int = 1000,
    compared_episodes: int = 30,
    name: str = "true_causes",
) -> None:
    """`because` is scored on `episodes`, and the others on the first `compared_episodes`."""
    require_committed_code()
    hexjax.prepare_process()
    others = BASELINES | {own: pkgutil.resolve_name(own) for own in explainer}
    for trained in map(hexjax.load, runs):
        game = hexjax.Cooking(4, "test")
        compared = score_explainers(trained, game, others, episodes=compared_episodes)
        scores = score_explainers(trained, game, {}, episodes=episodes, progress=True)
        record(
            f"{name}_{trained.config.seed}",
            episodes=episodes,
            compared_episodes=compared_episodes,
            share=scores.share,
            counts=compared.counts | scores.counts,
            stories=stories and recipe_first(trained, stories),
        )
    results = [json.loads(file.read_text()) for file in sorted(RESULTS.glob(f"{name}_?.json"))]
    splice("results.md", name, table(results))


if __name__ == "__main__":
    tyro.cli(main)
