"""The check of `hexjax explain` on the reasons of agents that play stories.

python experiments/explanations.py RUN...
"""

from pathlib import Path

import tyro
from recording import record, splice

import hexjax
from hexjax.explain.playing import Player
from hexjax.explain.scoring.faithfulness import measure_faithfulness
from hexjax.explain.scoring.verdicts import kept, verdict_on_reasons
from runjax.tables import markdown_table


def measure(trained: hexjax.TrainedAgent) -> dict:
    with trained.open() as envs:
        player = Player(trained, hexjax.EvaluateConfig(16, max_commands=100))
        settings = {"steps": 320, "top_k": 3, "seed": 0, "explainers": {}}
        episodes = list(player.episodes(envs))
        table, sanity = measure_faithfulness(trained, envs, episodes, **settings)
    figures = {"env_steps": trained.env_steps, "faithfulness": table, "sanity": sanity}
    return figures | {"game": trained.story.stem, "verdict": verdict_on_reasons(table, sanity)}


def table(games: list[dict]) -> str:
    def cell(game: dict, name: str) -> str:
        row = game["faithfulness"].get(name)
        return f"{kept(row, game['sanity']):.2f} / {row['comprehensiveness']:.2f}" if row else ""

    rows = [[f"`{name}`", *(cell(g, name) for g in games)] for name in games[0]["faithfulness"]]
    rows.append(["Steps with a fact", *("{steps} of {drawn}".format(**g["sanity"]) for g in games)])
    rows.append(["Verdict", *(game["verdict"].partition(":")[0] for game in games)])
    return markdown_table(["Explainer", *(game["game"] for game in games)], rows)


def main(runs: list[Path], /) -> None:
    hexjax.prepare_process()
    games = [measure(hexjax.load(run)) for run in runs]
    record("explanations", games=games)
    splice("results.md", "explanations", table(games))


if __name__ == "__main__":
    tyro.cli(main)
