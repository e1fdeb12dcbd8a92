"""Writing a study: a key for the researcher, and a page and a blank sheet for each rater."""

import dataclasses
import hashlib
import json
import random
import string
from collections.abc import Sequence
from pathlib import Path

from hexjax.study.design import (
    FORMAT_VERSION,
    QUESTIONS,
    SCALE,
    Kind,
    Showing,
    StudyConfig,
    assign,
    read_key,
    sides,
)
from hexjax.study.items import ItemSample, MethodPair, Record, draw
from runjax.errors import UserError
from runjax.files import expanded, require_empty, write_json, write_text
from runjax.page import write_page
from runjax.settings import given_or

# With no digits or vowels, a spreadsheet cannot take a code for a number or a date.
_CODE_LETTERS = "bcdfghjkmnpqrstv"


@dataclasses.dataclass(frozen=True)
class Part:
    """One comparison, with forms of its own."""

    name: str
    """The letter in its forms' names."""
    kind: Kind
    """Pairs for "steps", "ratings" from 1 to 5, or pairs of temporal "summaries"."""
    method: str
    against: str
    items: int
    identical: int
    """How many pairs were left out because both methods said the same."""
    forms: list[Path]
    """The pages. Each has its blank sheet beside it, ending in `.csv`."""


@dataclasses.dataclass(frozen=True)
class Study:
    path: Path
    parts: list[Part]
    notes: list[str]


def export(
    runs: str | Path | Sequence[str | Path], out: str | Path, config: StudyConfig | None = None
) -> Study:
    """Writes the blinded forms of sections 4.2 and 4.3 and appendix C, from explained runs.

    No file is ever replaced: the same study is completed, and other contents are refused.
    """
    config, out = given_or(config, StudyConfig()), expanded(out)
    given = [runs] if isinstance(runs, str | Path) else runs
    folders = list(dict.fromkeys(expanded(run).resolve() for run in given))
    if not folders:
        raise UserError("give at least one run that `hexjax explain` has explained")
    pools, notes = draw(folders, config)
    names = dict(zip(string.ascii_uppercase, pools, strict=False))
    plans = {name: _plan(each, pools[each], config) for name, each in names.items()}
    if not any(plan["items"] for plan in plans.values()):
        raise UserError("these runs hold no explanations to compare; evaluate more episodes")
    short = [name for name, each in names.items() if len(plans[name]["items"]) < pools[each].size]
    if short:
        notes.append(
            f"Too few distinct items to fill part {' and '.join(short)}; evaluate and explain "
            "more episodes, or raise --max-steps"
        )

    digest = hashlib.sha256(json.dumps(plans).encode()).digest()
    code = "".join(_CODE_LETTERS[byte % len(_CODE_LETTERS)] for byte in digest[:8])
    for name, plan in plans.items():
        plan["forms"] = {f"{code}-{name}{n:02}": form for n, form in enumerate(plan["forms"], 1)}
    key = {"format_version": FORMAT_VERSION, "code": code, "runs": list(map(str, folders))}
    _claim(out, key | {"config": dataclasses.asdict(config), "notes": notes, "parts": plans})

    parts = []
    for name, each in names.items():
        plan = plans[name]
        pages = [_write_form(out / "forms", form, plan) for form in plan["forms"]]
        parts.append(Part(name, *each, len(plan["items"]), pools[each].identical, pages))
    return Study(out, parts, notes)


def _plan(comparison: MethodPair, pool: ItemSample, config: StudyConfig) -> Record:
    items, rng = pool.items(), random.Random(f"{config.seed} {' '.join(comparison)}")
    per_form = config.sizes(comparison.kind)[1]
    forms = assign(len(items), per_form, config.raters, rng) if items else []
    return comparison._asdict() | {
        "questions": QUESTIONS[comparison.kind],
        "items": items,
        "forms": [[showing._asdict() for showing in form] for form in forms],
    }


def _claim(out: Path, key: Record) -> None:
    """The key is written first, so that an export which is stopped can be completed."""
    if (out / "key.json").exists():
        if read_key(out).code != key["code"]:
            raise UserError(f"{out} holds another study, whose key is kept; use another --out")
    else:
        require_empty(out)
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / "key.json", key)
    (out / "forms").mkdir(exist_ok=True)


def _write_form(folder: Path, form: str, plan: Record) -> Path:
    """The template is handed nothing that names a method, so it cannot give one away."""
    page, sheet = folder / f"{form}.html", folder / f"{form}.csv"
    kind, questions, shown, rows = plan["kind"], plan["questions"], [], 0
    for showing in (Showing(**each) for each in plan["forms"][form]):
        item = plan["items"][showing.item]
        texts = item["texts"][showing.first], item["texts"][1 - showing.first]
        shown.append(
            {"game": item["game"], "scene": item["scene"], "texts": texts, "row": rows + 1}
        )
        rows += len(sides(kind, showing))
    header = ["form", "item", "rater", *questions, "comment"]
    if not page.exists():
        values = {"form": form, "kind": kind, "questions": questions, "scale": SCALE}
        values |= {"title": "How well does the agent explain itself?", "header": header}
        write_page(page, "hexjax.study", "form.html", shown=shown, **values)
    if not sheet.exists():  # it may have been filled in where it lies
        blanks = [f"{form},{row}{',' * (len(header) - 2)}" for row in range(1, rows + 1)]
        write_text(sheet, "\r\n".join([",".join(header), *blanks, ""]))
    return page
