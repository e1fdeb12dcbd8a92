"""The shell of a report: one HTML file that needs no network."""

import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from runjax.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_page(path: Path, package: str, template: str, **values: object) -> None:
    """Renders `templates/<template>` of `package`, with every value escaped.

    The template extends "page.html", which needs `title` and has the blocks `style` and `body`.
    """
    write_text(path, _templates(package).get_template(template).render(values))


@functools.cache  # or each of a study's forms compiles its template again
def _templates(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("runjax")])
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)


def inline_svg(figure: "Figure") -> Markup:
    """A figure as markup for a template."""
    drawing = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(drawing, format="svg", bbox_inches="tight", metadata=blank)
    text = drawing.getvalue()
    return Markup(text[text.index("<svg") :])
