"""One prediction with its reasons, and those as coloured passages (the paper's figures 4 and 5)."""

import dataclasses
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from memjax.data.examples import Example, Label, Part, folded
from memjax.data.words import size_of, split_words
from memjax.tracking.verdicts import Verdict
from runjax import notebook
from runjax.figures import Figure, draw_bars
from runjax.terminal import say

_STYLES = {"best": "bold blue", "worst": "dark_orange", "right": "green", "wrong": "red"}


@dataclasses.dataclass(frozen=True, eq=False)
class Explanation:
    """Axes: C chunks, R read heads, T steps of the chunks, S steps of the question and choice."""

    example: Example
    prediction: Label
    probabilities: dict[Label, float]
    """Empty where the prediction is a number."""
    relevance: np.ndarray  # [C]
    reads: np.ndarray | None = None
    """[R, T + S], what each head or hop reads of each word, if the memory was tracked."""
    words: np.ndarray | None = None
    """LIME's weight of each word of the chunks, and then of each choice."""
    verdict: Verdict | None = None
    """The chain of chunks that is named, and how its test came out."""

    @property
    def verified(self) -> bool:
        """Whether the tests bore out the chunks that are named."""
        return self.verdict is not None and self.verdict.verified

    def record(self) -> dict[str, object]:
        """A line of `memjax explain --json`."""
        return {
            "id": self.example.name,
            "prediction": self.prediction,
            "label": self.example.label,
            "probability": self.probabilities.get(self.prediction),
            "relevance": self.relevance.tolist(),
            "chain": self.verdict and list(self.verdict.chain),
            "verified": self.verified,
            "verdict": self.verdict and self.verdict.outcome,
        }

    def plot(self) -> Figure:
        """Each chunk's relevance."""
        names = [textwrap.shorten(text_of(chunk), 60) for chunk in self.example.chunks]
        return draw_bars(names, self.relevance.tolist(), "Relevance")

    def print(self, number: int = 0) -> None:
        """In colour, under the example's name or else this number."""
        say(self.example.name or f"example {number}", "dim")
        for chunk in ranked_chunks(self):
            say(f"  {chunk.relevance:8.3f} {chunk.place:<6} {chunk.text}", _STYLES.get(chunk.place))
        if self.example.question is not None:
            say(f"  {'question':>15} {text_of(self.example.question)}")
        say(f"  {'prediction':>15} {answer_of(self)}", _STYLES.get(correctness(self), "bold"))
        say(f"{textwrap.indent(reason_of(self), '  ')}\n", None if self.verified else "red")

    def _repr_html_(self) -> str:
        rows = [[chunk.relevance, chunk.place, chunk.text] for chunk in ranked_chunks(self)]
        asked = [f"{text_of(part)}\n" for part in self.example.branch(self.prediction)]
        answer = f"{''.join(asked)}Prediction: {answer_of(self)}\n{reason_of(self)}"
        return notebook.table(["relevance", "", "chunk"], rows) + notebook.text(answer)


@dataclasses.dataclass(frozen=True)
class Chunk:
    text: str
    relevance: float
    place: Literal["best", "worst", ""]
    """Chunks that tie share it; if all do, none has one."""
    shade: float
    """From -1 for the least relevant to 1 for the most."""
    is_supporting: bool


def text_of(part: Part) -> str:
    if isinstance(part, str):
        return " ".join(part.split())
    return f"[{len(part)} step{'s' * (len(part) > 1)} of {part.shape[1]} numbers]"


def ranked_chunks(explanation: Explanation) -> Iterator[Chunk]:
    """In the order of the story."""
    example, relevance = explanation.example, explanation.relevance.tolist()
    low, high = min(relevance), max(relevance)
    for index, (part, value) in enumerate(zip(example.chunks, relevance, strict=True)):
        shade = 2 * (value - low) / (high - low) - 1 if high > low else 0.0
        place: Literal["best", "worst", ""] = ""
        if high > low and value in (low, high):
            place = "best" if value == high else "worst"
        yield Chunk(text_of(part), value, place, shade, index in (example.rationale or ()))


def correctness(explanation: Explanation) -> Literal["right", "wrong", "unlabelled"]:
    """A number that is predicted is neither right nor wrong."""
    if (label := explanation.example.label) is None or not explanation.probabilities:
        return "unlabelled"
    return "right" if folded(label) == folded(explanation.prediction) else "wrong"


def answer_of(explanation: Explanation) -> str:
    """Such as "garden (98%, but the label is hall)"."""
    example, answer = explanation.example, explanation.prediction
    if not explanation.probabilities:
        return f"{answer:.4g}" + f" (the label is {example.label})" * (example.label is not None)
    choice = f": {text_of(example.choices[answer])}" if example.choices else ""
    remarks = {"right": ", right", "wrong": f", but the label is {example.label}", "unlabelled": ""}
    chance = explanation.probabilities[answer]
    return f"{answer}{choice} ({chance:.0%}{remarks[correctness(explanation)]})"


def reason_of(explanation: Explanation) -> str:
    """The chain of chunks, and its verdict on a second line."""
    if (verdict := explanation.verdict) is None:
        return "Not tested."
    chunks = explanation.example.chunks
    links = [
        text_of(chunks[at]) if type(chunks[at]) is str else f"chunk {at}" for at in verdict.chain
    ]
    return f"{'Reason' if verdict.verified else 'Most read'}: {' → '.join(links)}\n{verdict}"


def shaded_words(parts: Sequence[Part], weights: np.ndarray) -> list[list[tuple[str, float]]]:
    """Each part's words, or step numbers, with their weights as shares of the largest."""
    shades = iter((weights / max(np.abs(weights).max(), 1e-30)).tolist())
    names = (
        split_words(part) if isinstance(part, str) else map(str, range(size_of(part)))
        for part in parts
    )
    return [[(word, next(shades)) for word in words] for words in names]
