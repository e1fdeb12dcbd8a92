"""bAbI files (Weston et al., 2015): numbered sentences, and questions with supporting facts."""

import re
from pathlib import Path

from memjax.data.examples import Example, errors_at
from memjax.data.files import read_unzipped
from runjax.errors import UserError
from runjax.files import expanded

MAX_BYTES = 64 * 2**20  # the largest 10k task has 6 MB
_MOST_LINES = 2_000  # of one story; each question repeats the sentences before it
_NUMBERED = re.compile(r"(\d{1,9})\s+(\S.*)")


def read_babi(
    path: str | Path, *, labelled: bool = False, split: str = "test", encoding: str | None = None
) -> list[Example]:
    """An example for each question, whose chunks are its story's sentences so far.

    Args:
        path: a file, or a folder of tasks as it is distributed. Each task is then a group.
        labelled: refuse a question without an answer.
        split: which of a folder's files to read, "train" or "test".
        encoding: of a file that is not in UTF-8 or UTF-16, such as "cp1252".
    """
    path = expanded(path)
    if not path.is_dir():
        return _read_task(path, labelled, encoding, None)
    folder = path / "en-10k" if (path / "en-10k").is_dir() else path
    found = (re.fullmatch(rf"qa(\d+)_(.*_)?{split}\.txt(\.gz)?", f.name) for f in folder.iterdir())
    files = {int(match[1]): folder / match[0] for match in found if match}
    if not files:
        raise UserError(f"{folder} has no file such as qa1_..._{split}.txt; give bAbI's folder")
    return [
        each
        for task in sorted(files)
        for each in _read_task(files[task], labelled, encoding, f"qa{task}")
    ]


def _read_task(path: Path, labelled: bool, encoding: str | None, task: str | None) -> list[Example]:
    examples: list[Example] = []
    sentences: dict[int, str] = {}
    previous, lines = 0, read_unzipped(path, "bAbI file", MAX_BYTES, encoding).split("\n")
    for line, text in enumerate(lines, 1):
        if not text.strip():
            continue
        with errors_at(f"{path}, line {line}"):
            previous, rest = _numbered(text.strip(), previous)
            name = f"{task}, line {line}" if task else f"line {line}"
            if previous == 1:
                sentences, story = {}, name
            if "?" in rest or "\t" in rest:
                label, question, facts = _question(rest, sentences, labelled)
                chunks = list(sentences.values())
                examples.append(Example(chunks, label, question, None, facts, name, task, story))
            else:
                sentences[previous] = rest
    if not examples:
        raise UserError(f"{path} has no questions, such as '3 Where is Mary?'")
    return examples


def _numbered(text: str, previous: int) -> tuple[int, str]:
    match = _NUMBERED.fullmatch(text)
    if not match:
        raise UserError("a line must be its number within the story, a space and a sentence")
    number = int(match[1])
    if number not in (1, previous + 1):
        raise UserError(f"the number must be 1, for a new story, or {previous + 1}; got {number}")
    if number > _MOST_LINES:
        raise UserError(f"a story may have at most {_MOST_LINES:,} lines")
    return number, match[2]


def _question(
    text: str, sentences: dict[int, str], labelled: bool
) -> tuple[str | None, str, list[int]]:
    """The answer, the question, and the places of its supporting facts."""
    # An editor may have turned the tabs into spaces, so the question mark ends the question too.
    question, _, rest = text.replace("?", "?\t", "\t" not in text).partition("\t")
    answer, *facts = rest.split("\t", 1) if "\t" in text else rest.split(None, 1) or [""]
    if labelled and not answer.strip():
        raise UserError("the question has no answer, which training needs")
    if not sentences:
        raise UserError("the question comes before any sentence of its story")
    places = {str(number): index for index, number in enumerate(sentences)}
    supporting = " ".join(facts).split()
    if unknown := [fact for fact in supporting if fact not in places]:
        raise UserError(f"the supporting fact {unknown[0][:40]!r} is no sentence before it")
    return answer.strip() or None, question, list({places[fact] for fact in supporting})
