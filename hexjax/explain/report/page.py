"""A run's `report.html`: one page with its curves, its episodes and how far to trust them."""

import base64
import functools
import hashlib
import importlib.resources
import json
import statistics
from pathlib import Path

from markupsafe import Markup

from hexjax.explain.explanations import Explanations
from hexjax.explain.records import holds_only_episodes
from hexjax.explain.report.contents import read_contents
from hexjax.explain.report.trust import EXPLAINERS, describe_filters, verdict
from hexjax.games import Game
from hexjax.training.folder import KIND, curve_titles
from runjax import UserError, runs
from runjax.errors import reading_damage
from runjax.figures import GREY, draw_metrics
from runjax.files import expanded
from runjax.page import inline_svg, write_page

_TUNING_CURVES = {"loss": "Training loss", "gradient_norm": "Gradient norm, before clipping"}
_CAPTIONS = {
    "mean_score": "The mean of the last 100 training episodes, with no intrinsic reward.",
    "valid_share": "Of the commands played in training. The rest were refused or did nothing.",
    "search_score": "Of the search's best path so far. The policy learns that path afterwards.",
    "rooms": "How many different rooms the search had visited by then.",
}
_SCRIPTS = ("elements", "graph", "map", "timeline", "step", "goals", "player")


def write_report(
    path: str | Path, episode: int | None = None, told: Explanations | None = None
) -> None:
    """Writes `report.html` in a run's folder, or in one that holds only trajectories.

    Args:
        episode: the one that the page opens at. Episode 0, the best and a loss are there too.
        told: what `explain_episode` gave for it, to show in place of what is stored.
    """
    path = expanded(path).resolve()
    run = None if holds_only_episodes(path) else runs.reading(path, KIND)
    contents = read_contents(path, episode)
    if told:
        contents.told = contents.told.updated(told) if contents.told else told
    script = _asset(*(f"report.{name}.js" for name in _SCRIPTS))
    with reading_damage(path):
        trained_on = Path(run.config["game"]).stem if run else path.name
        games = sorted(contents.games) or [contents.told.game if contents.told else trained_on]
        player = run.config["agent"] if run else "Commands played"
        max_score = _max_score(str(run.config["game"])) if run else 0
        write_page(
            path / "report.html",
            "hexjax.explain.report",
            "report.html",
            title=f"{player} on {games[0] if len(games) == 1 else f'{len(games)} games'}",
            summary=run.summary() if run else {},
            max_score=statistics.mean(contents.max_scores or [0]) or max_score,
            curves=_learning_curves(run, max_score) if run else [],
            verdict=verdict(contents),
            explainers=EXPLAINERS,
            describe_filters=describe_filters,
            contents=contents,
            data=_embedded(contents.packed()),
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def write_tuning_report(run: runs.Run) -> None:
    write_page(
        run.path / "report.html",
        "hexjax.explain.report",
        "tuning.html",
        title=f"Tuning {run.config['model']}",
        summary=run.summary(),
        curves=inline_svg(draw_metrics(run.metrics(), "step", "Updates", _TUNING_CURVES)),
    )


def _asset(*names: str) -> Markup:
    folder = importlib.resources.files("hexjax.explain.report") / "templates"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _embedded(data: object) -> Markup:
    """JSON for a script element. Without "<", no text can end the element or open a comment."""
    return Markup(json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


@functools.cache
def _max_score(game: str) -> int:
    """0 if it is not known, as when the story file has gone."""
    try:
        with Game(game, valid_actions="off") as opened:
            return opened.info.max_score
    except UserError:
        return 0


def _learning_curves(run: runs.Run, max_score: int) -> list[dict[str, str]]:
    """A figure each, so that a narrow screen can stack them."""
    lines, curves = run.metrics(), []
    for key, title in curve_titles(lines).items() if lines else ():
        figure = draw_metrics(lines, "env_steps", "Environment steps", {key: title})
        caption = _CAPTIONS.get(key, "")
        if max_score and key.endswith("_score"):
            figure.axes[0].axhline(max_score, color=GREY, linestyle="--", linewidth=1)
            caption += f" The dashed line is the game's maximum, {max_score:,}."
        curves.append({"title": title, "drawing": inline_svg(figure), "caption": caption})
    return curves
