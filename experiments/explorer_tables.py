"""Writes the explorer's tables in the docs, from the files that explorer.py recorded."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from explorer import HELD_OUT
from recording import RESULTS, splice

from hexjax.games.catalogue import PAPER_GAMES
from runjax.tables import markdown_table

Run = dict[str, Any]
BEST_PUBLISHED = dict(zip(PAPER_GAMES, (103, 28, 347, 24, 70, 29, 79, 114.7, 13), strict=True))
SCORES: dict[str, Callable[[Run], float]] = {
    "Policy, fresh seeds": lambda run: np.mean(run["fresh"]["scores"]),
    "Its path": lambda run: run["summary"]["search"]["best_score"],
}
COSTS: dict[str, Callable[[Run], float]] = {
    "Steps (1000s)": lambda run: round(run["summary"]["env_steps"] / 1000),
    "Probes (1000s)": lambda run: round(run["summary"]["probes"] / 1000),
    "CPU-minutes": lambda run: run["cost"]["cpu_seconds"] / 60 if run["cost"] else np.nan,
}


def runs(game: str) -> list[Run]:
    files = sorted((RESULTS / "explorer").glob(f"{game}_*.json"))
    return [json.loads(file.read_text()) for file in files]


def row(game: str, other: float) -> list[str]:
    """With each seed's figures."""
    own, columns = runs(game), (SCORES | COSTS).values()
    cells = [", ".join(f"{round(of(run), 1):g}" for run in own) for of in columns]
    return [game, str(own[0]["game_max"]), f"{other:g}", *cells]


def nine_games() -> str:
    def completion(of: Callable[[Run], float]) -> str:
        shares = [np.mean([of(run) / run["game_max"] for run in runs(g)]) for g in PAPER_GAMES]
        return f"{np.mean(shares):.1%}"

    means = map(completion, (lambda r: BEST_PUBLISHED[r["summary"]["game"]], *SCORES.values()))
    rows = [row(*each) for each in BEST_PUBLISHED.items()]
    rows.append(["Completion", "", *means, *[""] * len(COSTS)])
    return markdown_table(["Game", "Maximum", "Best published", *SCORES, *COSTS], rows)


def held_out() -> str:
    rows = [row(game, np.mean(runs(game)[0]["random"])) for game in HELD_OUT if runs(game)]
    return markdown_table(["Game", "Maximum", "Random valid play", *SCORES, *COSTS], rows)


if __name__ == "__main__":
    splice("results.md", "nine_games", nine_games())
    splice("results.md", "held_out", held_out())
