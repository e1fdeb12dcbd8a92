"""The shell of a report: one HTML file that needs no network."""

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
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("runjax")])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    write_text(path, pages.get_template(template).render(values))


def inline_svg(figure: "Figure") -> Markup:
    """A figure as markup for a template."""
    drawing = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(drawing, format="svg", bbox_inches="tight", metadata=blank)
    text = drawing.getvalue()
    return Markup(text[text.index("<svg") :])
