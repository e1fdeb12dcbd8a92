"""The manual's Python examples run, its commands parse, and what it names exists."""

import functools
import importlib.util
import pkgutil
import re
import shlex
from pathlib import Path

import pytest
import tyro

from runjax import UserError

from .test_interface import MODULES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
SHELL = re.compile(r"^```sh\n(.*?)^```", re.M | re.S)


def pages(pattern):
    found = [page for page in PAGES if pattern.search(page.read_text())]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.mark.slow
@pages(EXAMPLE)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    try:
        for example in EXAMPLE.findall(page.read_text()):
            exec(compile(example, page.name, "exec"), namespace)
    except UserError as error:
        if "from Hugging Face" not in str(error):
            raise
        pytest.skip(str(error))


def test_commands_have_flags_and_settings_that_are_accepted(monkeypatch):
    parse, parsed = tyro.cli, []

    def without_running(command, **settings):
        @functools.wraps(command)
        def note(*arguments, **flags):
            parsed.append(flags)

        parse(note, **settings)

    monkeypatch.setattr(tyro, "cli", without_running)
    blocks = "\n".join(block for page in PAGES for block in SHELL.findall(page.read_text()))
    for package, line in re.findall(r"^(?:srun )?(hexjax|memjax) (.*)", blocks, re.M):
        main = importlib.import_module(f"{package}.cli").main
        assert main(shlex.split(line, comments=True)) == 0, line
    assert len(parsed) > 30


@pages(re.compile(r"\]\("))
def test_links_lead_to_files_and_headings(page):
    prose = EXAMPLE.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_script_loads_and_is_named_where_it_exists(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    scripts = {path.stem for path in (ROOT / "experiments").glob("*.py")}
    named = {n for page in PAGES for n in re.findall(r"experiments/(\w+)\.py", page.read_text())}
    assert named <= scripts
    scripts -= {"parity", "cooking_speed"}  # they need the peers of the bench extra
    if not importlib.util.find_spec("textworld"):
        scripts -= {"cooking_distributions", "cooking_parity", "textworld_graph"}
    assert all(importlib.import_module(script).__doc__ for script in sorted(scripts))


def test_the_map_of_the_papers_names_real_code():
    names = re.findall(r"`((?:hexjax|memjax)\.[\w.]+)`", (ROOT / "docs/papers.md").read_text())
    assert len([pkgutil.resolve_name(name) for name in names]) > 30


def test_the_api_page_has_every_public_name():
    quoted = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs/api.md").read_text()))
    public = {name for module in MODULES for name in importlib.import_module(module).__all__}
    assert public - set(re.findall(r"\w+", quoted)) == set()


def test_no_result_is_recorded_from_uncommitted_code(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    recording = importlib.import_module("recording")
    monkeypatch.setattr(recording, "RESULTS", tmp_path)
    monkeypatch.setattr(recording, "_COMMIT", "abc1234-dirty")
    with pytest.raises(SystemExit):
        recording.record("trial", score=41)
    assert "41" in capsys.readouterr().out  # so the work is not lost
    assert list(tmp_path.iterdir()) == []
