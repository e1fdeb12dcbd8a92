"""MkDocs hooks: the reference made from docstrings, and the linked files from outside docs/."""

import importlib
import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
FOLDERS = "games knowledge language models envs worlds algorithms explain study"
MODULES = ("hexjax", *(f"hexjax.{name}" for name in FOLDERS.split()), "memjax")
_OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files, config):
    pages = files.documentation_pages()
    for path in {path for page in pages for path in _OUTSIDE.findall(page.content_string)}:
        files.append(File.generated(config, path, abs_src_path=str(ROOT / path)))
    files.append(File.generated(config, "reference.md", content=_reference()))
    return files


def on_page_markdown(markdown, **_):
    return _OUTSIDE.sub(r"](\1", markdown).replace("](docs/", "](")


def _reference():
    lines, shown = ["# Reference"], set()  # what two packages offer is shown under the first
    for module in map(importlib.import_module, MODULES):
        lines.append(f"## {module.__name__}")
        for name in module.__all__:
            if id(value := getattr(module, name)) not in shown and not inspect.ismodule(value):
                shown.add(id(value))
                lines.append(f"::: {module.__name__}.{name}\n    options: {{heading_level: 3}}")
    return "\n\n".join(lines)
