"""The summary of a supervised run as tables, for the page and the terminal."""

from collections.abc import Mapping
from typing import Any

from memjax.tracking.verdicts import OUTCOMES
from runjax.statistics import percent
from runjax.tables import Table

_FLAT_READ_PEAK = 1.1
_CONTROLS = {
    "bypass_zeroed": "test, controller's output zeroed",
    "reads_zeroed": "test, reads zeroed",
    "other_chunks": "test, another example's chunks",
}
_TESTS = {
    "alone": "same answer from it alone",
    "alone_disagreeing": "same answer, only where chunks disagree",
    "removed": "other answer without it",
    "removed_disagreeing": "other answer, only where chunks disagree",
}
_RATIONALES = {"supporting": "is a supporting chunk", "supporting_all": "top k, for k supporting"}
_SLICE_COLUMNS = {
    "verified": "verified",
    "supporting": "top chunk supports",
    "supporting_exactly": "all on top",
    "wrong_but_verified": "wrong but verified",
}
_MOST_ROWS = 20


def guessing_seeds(summary: Mapping[str, Any]) -> list[int]:
    return [row["seed"] for row in summary.get("seeds", ()) if row.get("beats_guessing") is False]


def warnings_of(summary: Mapping[str, Any]) -> list[str]:
    """What a reader must know before any explanation."""
    if seeds := guessing_seeds(summary):
        return [
            f"The model of seed {', '.join(map(str, seeds))} has learnt nothing to explain: on "
            "held-out examples it does no better than guessing. Check that the labels follow from "
            "the inputs, or give it more examples, --epochs or --hops."
        ]
    if (peak := summary.get("mean", {}).get("read_peak", _FLAT_READ_PEAK)) < _FLAT_READ_PEAK:
        return [
            f"The reads are nearly flat: the most read cell gets {peak:.2f} times the mean one's "
            "weight, so their ranking means little. Train longer, or with more bypass dropout."
        ]
    return []


def summary_tables(summary: Mapping[str, Any]) -> list[Table]:
    """In percent, as means over seeds with 95% intervals."""
    mean = summary["mean"]

    def cell(*path: str) -> str:
        value, half_width = mean, summary["half_interval"]
        for name in path:
            value, half_width = value[name], half_width[name]
        return percent(value, half_width)

    def by_pick(title: str, tests: dict[str, str], note: str) -> Table:
        names = {pick: " by ".join(reversed(pick.split("_"))) for pick in mean["picks"]}
        rows = [[name, *(cell("picks", pick, t) for t in tests)] for pick, name in names.items()]
        return Table(["chunk", *tests.values()], rows, title, [note])

    key, measure = ("r2", "R²") if "test_r2" in mean else ("accuracy", "accuracy")
    rows = [[split, cell(f"{split}_{key}")] for split in ("dev", "test")]
    rows += [[_CONTROLS[control], cell("controls", control)] for control in mean["controls"]]
    note = "The epoch was chosen on dev, whose figure is therefore too high."
    if mean["controls"]:
        note += " A control that loses nothing shows that the model can do without that part."
    if repeated := summary.get("repeated_examples"):
        note += f" Test examples that are also in training are not scored: {repeated:,}."
    tables = [Table(["examples", measure], rows, f"{measure.capitalize()}, %", [note])]
    if "picks" not in mean:
        return tables
    note = (
        "Each row picks one chunk: best is the most read, and worst the least. A true explanation "
        "is high in every column. Tied chunks are averaged, so rows may be equal. Read alone, the "
        f"chunks disagree about the answer in {cell('coverage')}% of the test examples."
    )
    tables.append(by_pick("Are the explanations true to the model? %", _TESTS, note))
    if "supporting" in mean["picks"]["last"]:
        note = "Over the test examples that were answered correctly."
        tables.append(by_pick("Do they find the known rationales? %", _RATIONALES, note))
    if "verdicts" not in mean:
        return tables
    found = (name for name, share in mean["verdicts"].items() if share)
    rows = [[name, OUTCOMES.get(name, ""), cell("verdicts", name)] for name in found]
    tables.append(Table(["verdict", "meaning", "share"], rows, "Verdicts, %", labels=2))
    columns = {key: name for key, name in _SLICE_COLUMNS.items() if key in mean["overall"]}
    columns = {"score": measure} | columns
    for kind in ("class", "group"):
        if (by := f"by_{kind}") not in mean:
            continue
        names = sorted(mean[by], key=lambda name: -mean[by][name]["examples"])[:_MOST_ROWS]
        rows = [
            [name, f"{mean[by][name]['examples']:,.0f}", *(cell(by, name, key) for key in columns)]
            for name in mean[by]
            if name in names
        ]
        note = "The commonest; summary.json has all." * (len(mean[by]) > _MOST_ROWS)
        header = [kind, "examples", *columns.values()]
        tables.append(Table(header, rows, f"By {kind}, %", [note]))
    return tables
