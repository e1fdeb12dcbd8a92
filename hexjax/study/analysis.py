"""From a study's answers to the figures that the paper reports."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import scipy

from hexjax.study import statistics
from hexjax.study.answers import Response, read_responses
from hexjax.study.design import QUESTIONS, SCALE, Key, read_key
from hexjax.study.statistics import Inference, Judgement
from runjax import notebook
from runjax.errors import UserError
from runjax.files import expanded


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The answers to one question. A figure is None where it is undefined."""

    part: str
    game: str | None
    """None for all games together."""
    measure: Literal["preference", "rating", "difference"]
    """The share who prefer `method`, its mean rating, or its rating less that of `against`."""
    method: str
    against: str | None
    question: str
    answers: int
    raters: int
    items: int
    mean: float
    low: float | None
    high: float | None
    """`low` to `high` is the 95% interval. It allows for shared raters and items, as does p."""
    p_value: float | None = None
    binomial_p_value: float | None = None
    """Of a preference, if every answer were independent."""
    kappa: float | None = None


@dataclasses.dataclass(frozen=True)
class Correlation:
    """Spearman's, between the items' mean answers to two questions."""

    part: str
    game: str | None
    method: str
    questions: tuple[str, str]
    items: int
    rho: float | None
    p_value: float | None


@dataclasses.dataclass(frozen=True)
class Comment:
    part: str
    game: str
    item: int
    """Its index among the part's items in `key.json`."""
    rater: str
    shown: tuple[str, ...]
    """The methods behind explanations A and B, or behind the one that was rated."""
    text: str


@dataclasses.dataclass(frozen=True)
class Analysis:
    estimates: list[Estimate]
    correlations: list[Correlation]
    comments: list[Comment]
    notes: list[str]
    """How much of each part has been answered."""

    def records(self) -> list[dict[str, Any]]:
        """A row for each estimate, for a DataFrame."""
        return list(map(dataclasses.asdict, self.estimates))

    def _repr_html_(self) -> str:
        return notebook.records_table(self.records(), "\n".join(self.notes))


def analyse(study: str | Path, answers: str | Path | Sequence[str | Path]) -> Analysis:
    """Unblinds files or folders of answers to the forms of `study`, and sums them up."""
    key = read_key(expanded(study))
    given = [answers] if isinstance(answers, str | Path) else answers
    if not given:
        raise UserError("give at least one file or folder of answers")
    responses = read_responses(key, [expanded(path) for path in given])
    responses.sort(key=lambda each: (each.row.part, each.row.item, each.rater, each.row.side))
    estimates: list[Estimate] = []
    correlations: list[Correlation] = []
    for _, grouped in itertools.groupby(responses, lambda each: each.row.part):
        of_part = list(grouped)
        for game in (None, *sorted({each.row.game for each in of_part})):
            chosen = [each for each in of_part if game in (None, each.row.game)]
            estimates += _estimates(chosen, game)
            correlations += _correlations(chosen, game)
    comments = [_comment(each) for each in responses if each.comment]
    return Analysis(estimates, correlations, comments, list(_coverage(key, responses)))


def _observed(responses: list[Response], question: str, side: int) -> list[Judgement]:
    """The ratings of one of the two methods or, whatever `side` is, the preferences."""
    return [
        Judgement(each.rater, each.row.item, each.answers[question])
        for each in responses
        if question in each.answers and (each.row.kind != "ratings" or each.row.side == side)
    ]


def _estimates(responses: list[Response], game: str | None) -> Iterator[Estimate]:
    part, kind, (method, against), *_ = responses[0].row
    top = float(len(SCALE))
    for question in QUESTIONS[kind]:
        ours, theirs = (_observed(responses, question, side) for side in (0, 1))
        estimate = functools.partial(Estimate, part, game, question=question)
        if kind != "ratings":
            if ours:
                wins = sum(each.value for each in ours)
                figures = _figures(ours, statistics.rate(ours))
                figures["binomial_p_value"] = float(scipy.stats.binomtest(wins, len(ours)).pvalue)
                yield estimate("preference", method, against, **figures)
            continue
        for name, rated in ((method, ours), (against, theirs)):
            if rated:
                figures = _figures(rated, statistics.mean(rated, 1.0, top))
                del figures["p_value"]  # it tests 0, which is off the scale
                yield estimate("rating", name, None, **figures)
        if gains := _differences(ours, theirs):
            figures = _figures(gains, statistics.mean(gains, 1 - top, top - 1))
            del figures["kappa"]
            yield estimate("difference", method, against, **figures)


def _figures(observations: list[Judgement], inference: Inference) -> dict[str, Any]:
    raters, items, _ = zip(*observations, strict=True)
    return inference._asdict() | {
        "answers": len(observations),
        "raters": len(set(raters)),
        "items": len(set(items)),
        "kappa": statistics.fleiss_kappa(observations),
    }


def _differences(ours: list[Judgement], theirs: list[Judgement]) -> list[Judgement]:
    """Wherever one rater has rated both explanations of a trajectory."""
    rivals = {(rater, item): value for rater, item, value in theirs}
    return [
        Judgement(rater, item, value - rivals[rater, item])
        for rater, item, value in ours
        if (rater, item) in rivals
    ]


def _correlations(responses: list[Response], game: str | None) -> Iterator[Correlation]:
    part, kind, methods, *_ = responses[0].row
    for side in (0, 1) if kind == "ratings" else (0,):
        for one, other in itertools.combinations(QUESTIONS[kind], 2):
            found = statistics.spearman(
                _observed(responses, one, side), _observed(responses, other, side)
            )
            yield Correlation(part, game, methods[side], (one, other), *found)


def _comment(response: Response) -> Comment:
    row = response.row
    shown = row.methods[row.side], row.methods[1 - row.side]
    about = shown[:1] if row.kind == "ratings" else shown
    return Comment(row.part, row.game, row.item, response.rater, about, response.comment)


def _coverage(key: Key, responses: list[Response]) -> Iterator[str]:
    for part in sorted({rows[0].part for rows in key.forms.values()}):
        forms = {form: rows for form, rows in key.forms.items() if rows[0].part == part}
        answered = [each for each in responses if each.row.part == part and each.answers]
        returned = {(each.rater, each.form) for each in answered}
        asked = sum(len(QUESTIONS[row.kind]) for _, form in returned for row in forms[form])
        raters = collections.Counter(item for _, item in {(r.rater, r.row.item) for r in answered})
        counts = [raters[row.item] for rows in forms.values() for row in rows]
        back = f"Part {part}: {len({form for _, form in returned})} of {len(forms)} forms are back"
        given = f"{sum(len(each.answers) for each in answered):,} of their {asked:,} answers"
        detail = f", with {given}; fewest raters of an item: {min(counts)}"
        yield f"{back}{detail if answered else ''}."
