"""`hexjax study export` and `analyse`."""

import dataclasses
import itertools
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from hexjax import study as studies
from hexjax.study.design import StudyConfig
from runjax.cli import Flags, Switch
from runjax.tables import Table
from runjax.terminal import say

if TYPE_CHECKING:
    from hexjax.study import Analysis, Estimate

_UNITS = {"steps": "pairs", "ratings": "trajectories", "summaries": "pairs"}


def export(runs: list[Path], /, out: Path, config: Flags[StudyConfig]) -> None:
    """Write blinded forms on which people judge the explanations of some runs.

    Args:
        runs: Folders that `hexjax explain` has explained, such as one for each game.
        out: The study folder.
    """
    study = studies.export(runs, out, config)
    for part in study.parts:
        made = f"{part.items} {_UNITS[part.kind]} on {len(part.forms)} forms"
        left_out = f"; left out {part.identical:,} identical pairs" if part.identical else ""
        say(f"Part {part.name}, {part.method} against {part.against}: {made}{left_out}.")
    for note in study.notes:
        say(f"{note}.", "yellow")
    say(f"Give each rater one page from {study.path / 'forms'}, and keep key.json to yourself.")
    say(f"When the answers are back: hexjax study analyse {study.path} ANSWERS")


def analyse(study: Path, answers: list[Path], /, json: Switch = False) -> None:
    """Unblind the raters' answers, and give their statistics.

    Args:
        study: The --out folder of `hexjax study export`.
        answers: CSV files, or folders of them.
        json: Print everything as JSON, with each game's correlations and the raters' comments.
    """
    analysis = studies.analyse(study, answers)
    if json:
        print(dumps(dataclasses.asdict(analysis)))
    else:
        _print_analysis(analysis)


def _print_analysis(analysis: "Analysis") -> None:
    for (part, game), group in itertools.groupby(analysis.estimates, lambda e: (e.part, e.game)):
        games = {each.game for each in analysis.estimates if each.part == part and each.game}
        if games == {game}:  # one game's table would repeat that of all
            continue
        tables: dict[str, list[Estimate]] = {}
        for estimate in group:
            tables.setdefault(_title(estimate), []).append(estimate)
        for title, estimates in tables.items():
            header = "", "answers", "raters", "mean", "95% interval", "p", "kappa"
            rows = list(map(_row, estimates))
            Table(header, rows, f"Part {part}, {game or 'all games'}: {title}").print()
            say()
        found = [
            f"  {each.method}: {' and '.join(each.questions)} {each.rho:.2f} (p {_p(each.p_value)})"
            for each in analysis.correlations
            if (each.part, each.game) == (part, None) and not game and each.rho is not None
        ]
        if found:
            say(f"Part {part}, all games: Spearman correlations", "bold")
            say("\n".join(found) + "\n")
    say("\n".join(analysis.notes))
    say(f"--json adds each game's correlations, and the comments ({len(analysis.comments):,}).")


def _title(estimate: "Estimate") -> str:
    return {
        "preference": f"share who prefer {estimate.method} to {estimate.against}",
        "rating": f"rating of {estimate.method}, from 1 to 5",
        "difference": f"{estimate.method} less {estimate.against}, paired",
    }[estimate.measure]


def _row(each: "Estimate") -> tuple[object, ...]:
    interval = "-" if each.low is None else f"{each.low:.2f} to {each.high:.2f}"
    kappa = "-" if each.kappa is None else f"{each.kappa:.2f}"
    mean = f"{each.mean:.2f}"
    return each.question, each.answers, each.raters, mean, interval, _p(each.p_value), kappa


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
