"""One prediction with its reasons, and those as coloured passages (the paper's figures 4 and 5)."""

import dataclasses
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from memjax.data.examples import Example, Label, Part, folded
from memjax.data.words import split_words
from memjax.tracking.verdicts import Verdict
from runjax import notebook
from runjax.figures import Figure, draw_bars
from runjax.files import expanded
from runjax.page import write_page
from runjax.terminal import say

_STYLES = {"best": "bold blue", "worst": "dark_orange", "right": "green", "wrong": "red"}
_ON_A_PAGE = 200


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
        names = [textwrap.shorten(self._text(chunk), 60) for chunk in self.example.chunks]
        return draw_bars(names, self.relevance.tolist(), "Relevance")

    def print(self, number: int = 0) -> None:
        """In colour, under the example's name or else this number."""
        say(self.example.name or f"example {number}", "dim")
        for relevance, place, text, _ in self._chunks:
            say(f"  {relevance:8.3f} {place:<6} {text}", _STYLES.get(place))
        if self.example.question is not None:
            say(f"  {'question':>15} {self._text(self.example.question)}")
        say(f"  {'prediction':>15} {self._answer}", _STYLES.get(self._correctness, "bold"))
        say(f"{textwrap.indent(self._reason, '  ')}\n", None if self.verified else "red")

    def _repr_html_(self) -> str:
        asked = "".join(f"{self._text(part)}\n" for part in self.example.branch(self.prediction))
        table = notebook.table(["relevance", "", "chunk"], [row[:3] for row in self._chunks])
        return table + notebook.text(f"{asked}Prediction: {self._answer}\n{self._reason}")

    @property
    def _chunks(self) -> list[tuple[float, str, str, float]]:
        """Each one's relevance, "best" or "worst" unless all tie, text, and shade from -1 to 1."""
        low, high, values = self.relevance.min(), self.relevance.max(), self.relevance.tolist()
        shades = [2 * (value - low) / (high - low) - 1 if high > low else 0.0 for value in values]
        places = [{1.0: "best", -1.0: "worst"}.get(shade, "") for shade in shades]
        return list(zip(values, places, map(self._text, self.example.chunks), shades, strict=True))

    @property
    def _correctness(self) -> Literal["right", "wrong", "unlabelled"]:
        """A number that is predicted is neither right nor wrong."""
        if self.example.label is None or not self.probabilities:
            return "unlabelled"
        return "right" if folded(self.example.label) == folded(self.prediction) else "wrong"

    @property
    def _answer(self) -> str:
        """Such as "garden (98%, but the label is hall)"."""
        label, choices, answer = self.example.label, self.example.choices, self.prediction
        if not self.probabilities:
            return f"{answer:.4g}" + f" (the label is {label})" * (label is not None)
        choice = f": {self._text(choices[answer])}" if choices else ""
        remarks = {"right": ", right", "wrong": f", but the label is {label}", "unlabelled": ""}
        return f"{answer}{choice} ({self.probabilities[answer]:.0%}{remarks[self._correctness]})"

    @property
    def _reason(self) -> str:
        """The chain of chunks, and its verdict on a second line."""
        if self.verdict is None:
            return "Not tested."
        named = {at: self.example.chunks[at] for at in self.verdict.chain}
        links = [self._text(c) if type(c) is str else f"chunk {at}" for at, c in named.items()]
        return f"{'Reason' if self.verified else 'Top chunk'}: {' → '.join(links)}\n{self.verdict}"

    @staticmethod
    def _text(part: Part) -> str:
        if isinstance(part, str):
            return " ".join(part.split())
        return f"[{len(part)} step{'s' * (len(part) > 1)} of {part.shape[1]} numbers]"

    @staticmethod
    def _shaded(parts: Sequence[Part], weights: np.ndarray) -> list[list[tuple[object, float]]]:
        """Each part's words, or step numbers, with their weights as shares of the largest."""
        shades = iter((weights / max(np.abs(weights).max(), 1e-30)).tolist())
        names = (split_words(part) if isinstance(part, str) else range(len(part)) for part in parts)
        return [[(word, next(shades)) for word in words] for words in names]


def write_explanations(path: str | Path, explanations: Sequence[Explanation]) -> None:
    """Writes a page of the first 200: ranked chunks, and each head's reads or LIME's words."""
    shown = {"explanations": explanations[:_ON_A_PAGE], "total": len(explanations)}
    write_page(expanded(path), "memjax.report", "explanations.html", title="Explanations", **shown)
