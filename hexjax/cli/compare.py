"""`hexjax compare`."""

import dataclasses
from json import dumps
from pathlib import Path
from typing import Annotated

import tyro

import hexjax
from hexjax.config.explain import CompareConfig
from runjax import runs
from runjax.cli import Flags, Switch
from runjax.devices import prepare_process
from runjax.tables import Table
from runjax.terminal import say

_MOST_COLUMNS = 8
_SHOWN = ("_score", "parameters", "per_cpu_second", "comprehensiveness", "sufficiency")


def compare(
    folders: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="RUN [RUN ...]")],
    /,
    config: Flags[CompareConfig],
    out: Path | None = None,
    agent: tuple[str, ...] = (),
    explainer: tuple[str, ...] = (),
    game: str | None = None,
    qa_model: str | None = None,
    json: Switch = False,
) -> None:
    """Set runs side by side, with means and intervals over those that differ only in seed.

    Args:
        folders: The --out folders of `hexjax train` or `hexjax sweep`.
        out: A folder for the table as Markdown, LaTeX and CSV.
        agent: Each MODULE:FACTORY again that a run was trained with.
        explainer: Your own, as MODULE:FUNCTION, to be tested beside ours.
        game: The story file of all the runs, if it has moved.
        qa_model: The question-answering model, if it has moved.
        json: Print the figures as JSON.
    """
    prepare_process()
    from hexjax.sweeps.comparing import runs_in
    from hexjax.training.folder import KIND
    from hexjax.training.parts import imported

    folders = tuple(run for folder in folders for run in runs_in(folder))
    given = {name: imported(name, "agent") for name in agent}
    # A script's own agent is recorded as __main__:NAME.
    factories = {f"__main__:{name.partition(':')[2]}": given[name] for name in agent} | given
    explainers = {name: imported(name, "explainer") for name in explainer}
    names = [str(runs.reading(folder, KIND).config.get("agent")) for folder in folders]
    pairs = zip(folders, names, strict=True)
    agents = [
        hexjax.load(folder, agent=factories.get(name), game=game, qa_model=qa_model)
        for folder, name in pairs
    ]
    rows = hexjax.compare(agents, config, explainers=explainers)
    if out:
        rows.write(out)
    if json:
        return print(dumps(list(map(dataclasses.asdict, rows))))
    if len(rows) <= _MOST_COLUMNS:
        _side_by_side(rows).print()
        say()
    rows.table().print()
    if out:
        say(f"comparison.md, comparison.tex, comparison.csv and runs.csv are in {out}")


def _side_by_side(compared: "hexjax.Comparison") -> Table:
    """A column for each run, and a row for each of its figures."""
    records = compared.records()
    names = dict.fromkeys(name for record in records for name in record)
    rows = [
        [name.removeprefix("faithfulness."), *(record.get(name) for record in records)]
        for name in names
        if name.endswith(_SHOWN)
    ]
    notes = [f"{at}: {run.agent} on {run.game} ({run.run})" for at, run in enumerate(compared)]
    return Table(["", *map(str, range(len(records)))], rows, notes=notes)
