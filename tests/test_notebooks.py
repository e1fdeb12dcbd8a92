"""The notebooks run, results show themselves in them, and text stays text."""

import json
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

import hexjax
import memjax
from hexjax.explain import StepExplanation
from runjax.notebook import Rows

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"), [("hexjax", "I needed that"), ("memjax", "Then came the")]
)
def test_each_cell_shows_a_table_or_a_picture(name, words, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=900)
    shown = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert all({"text/html", "image/png"} & data.keys() for data in shown)
    assert any(words in data.get("text/html", "") for data in shown)


def test_text_stays_text():
    text = r"<img src=x> costs $5 and $\frac"
    why = memjax.Explanation(memjax.Example([text, "B."], name=text), text, {text: 1}, np.ones(2))
    for result in (why, Rows([why]), StepExplanation(0, 0, "", [], [], text, [])):
        assert "&lt;img src=x&gt;" in result._repr_html_()
        assert "<img" not in result._repr_html_()
    assert why.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_sweeps_results_as_a_frame():
    path = ROOT / "experiments/results/text_games_small.json"
    results, saved = hexjax.Results.read(path), json.loads(path.read_text())["runs"]
    frame = pd.DataFrame(results.records())
    assert frame.mean_score.sum() == pytest.approx(sum(run["mean_score"] or 0 for run in saved))
    only_seed = frame.query("agent == 'drrn' and game == 'zork1'").mean_score.dropna().iloc[0]
    assert f">{only_seed:.1f}" in results._repr_html_()
    assert len(results.plot().axes) == 9
