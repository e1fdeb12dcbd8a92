"""A trained run, ready to predict and explain examples that it has never seen."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from memjax.config import FitConfig
from memjax.data.examples import Example, Label, Part, fingerprint
from memjax.data.sources import Source, as_examples
from memjax.data.vectoriser import Vectoriser, step_sizes
from memjax.data.words import size_of
from memjax.supervised.examination import Examination, Explainer
from memjax.supervised.explanation import Explanation
from memjax.supervised.lime_words import lime_weights
from memjax.supervised.readers import Reader
from memjax.supervised.split import Split, sequences_of
from memjax.supervised.summary import guessing_seeds, summary_tables, warnings_of
from memjax.tracking.history import Top
from memjax.training import Trained
from runjax.errors import UserError
from runjax.notebook import Rows
from runjax.progress import progress_bar
from runjax.tables import Table

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier(Trained[FitConfig]):
    """Get one from `fit` or `load`. Each seed's parameters are those of its best epoch on dev.

    Examples are a list of `Example`, a file, or a mapping of the arguments of `from_arrays`.
    """

    _vectoriser: Vectoriser
    _reader: Reader

    def tables(self) -> list[Table]:
        """The summary, as the commands print it."""
        return summary_tables(self.summary) if self.summary else []

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables()) or "Not finished."

    def _warn(self) -> None:
        for warning in warnings_of(self.summary):
            _log.warning("%s", warning)

    def read(
        self, source: Source | None = None, encoding: str | None = None, split: str = "test"
    ) -> list[Example]:
        """The examples of a file, taken as the run's own were; by default, of its test file."""
        recorded = self._run.config
        if source is None:
            source, encoding = recorded.get("test_file"), encoding or recorded.get("encoding")
            if not isinstance(source, str) or not Path(source).exists():
                raise UserError(f"the test file of {self._run.path} is not at hand; name a file")
        file_format = str(recorded.get("format", "records"))
        return as_examples(source, file_format, self.config.abbreviations, split, encoding)

    def predict(self, examples: Source, *, seed: int | None = None) -> list[Label]:
        found = self.examine(examples, seed=seed)
        return list(map(self._prediction, found._examples, found.probabilities))

    def explain(
        self, examples: Source, explainer: Explainer | None = None, *, seed: int | None = None
    ) -> Rows[Explanation]:
        """Ranks each example's chunks, by default by `config.relevance`, and tests the best."""
        examination = self.examine(examples, seed=seed)
        self._reader.warn_if_overfilled(examination._data)
        default = self.config.relevance if self._reader.has_memory else "leave-one-out"
        explainer = explainer or default
        relevance = None if explainer == "weights" else examination.relevance(explainer)
        found = self._explanations(examination, relevance)
        if explainer in ("weights", "votes"):
            for at, reads in enumerate(zip(*examination.head_reads(), strict=True)):
                found[at] = dataclasses.replace(found[at], reads=self._by_word(found[at], *reads))
        return found

    def explain_with_lime(
        self,
        examples: Source,
        samples: int = 5000,
        *,
        seed: int | None = None,
        progress: bool = False,
    ) -> Rows[Explanation]:
        """As `explain`, from the `lime` package's weights of words. It needs the extra "lime"."""
        if self._vectoriser.source is None:
            raise UserError("LIME explains words, and this run is of arrays")
        examination, weights = self.examine(examples, seed=seed), []
        relevance = np.zeros(examination.has_chunk.shape)
        with progress_bar("LIME", len(relevance), shown=progress) as show:
            for at, example in enumerate(examination._examples):
                asked = self._step_sizes([] if example.question is None else [example.question])
                weights.append(lime_weights(examination, at, len(asked), samples))
                ends = np.cumsum([size_of(chunk) for chunk in example.chunks])
                relevance[at, : len(ends)] = list(map(sum, np.split(weights[at], ends)[:-1]))
                show(len(weights), "")
        found = zip(self._explanations(examination, relevance), weights, strict=True)
        return Rows(dataclasses.replace(each, words=words) for each, words in found)

    def examine(
        self, examples: Source, *, seed: int | None = None, tops: tuple[Top, ...] = ()
    ) -> Examination:
        """For accuracy, controls, and tests of any explainer.

        Args:
            tops: the numbers of cells whose votes one pass should count; `config.top` by default.
        """
        listed, seed = self.read(examples), self._seed(seed)
        data, table = self._vectoriser.knowing(listed).encode(listed, self.config.words_per_step)
        params, table = jax.device_put((self.params[seed], table))
        tops, classes = tops or (self.config.top,), self._vectoriser.classes or ()
        has_learnt = seed not in guessing_seeds(self.summary)
        return Examination(self._reader, params, data, table, tops, listed, classes, has_learnt)

    def split(self, train: Source, *, seed: int | None = None) -> dict[str, list[Example]]:
        """The training examples as a seed divided them, into "train" and "dev"."""
        listed, seed = self.read(train, split="train"), self._seed(seed)
        if fingerprint(listed) != self._run.config.get("train"):
            raise UserError("these are not the examples that the run was trained on")
        lengths = np.array([len(self._step_sizes(example.chunks)) for example in listed])
        sequences = sequences_of(listed) if self._run.config["dev_by_sequence"] else None
        split = Split(lengths, self.config, sequences)
        parts = {"train": split.train(seed), "dev": split.dev(seed)}
        return {name: [listed[index] for index in indices] for name, indices in parts.items()}

    def _step_sizes(self, parts: Sequence[Part]) -> list[int]:
        most = self.config.words_per_step
        return [size for part in parts for size in step_sizes(part, most)]

    def _prediction(self, example: Example, probabilities: np.ndarray) -> Label:
        if target := self._vectoriser.target:
            return target[0] + target[1] * float(probabilities[0])
        return self._vectoriser.labels_of(example)[probabilities.argmax()]

    def _explanations(self, tested: Examination, ranked: np.ndarray | None) -> Rows[Explanation]:
        found, rows = Rows[Explanation](), (tested.probabilities, tested.verdicts(ranked))
        for example, row, verdict in zip(tested._examples, *rows, strict=True):
            by_label = dict(zip(self._vectoriser.labels_of(example), row.tolist(), strict=False))
            own = verdict.relevance[: len(example.chunks)]
            verdict = dataclasses.replace(verdict, relevance=own)
            prediction = self._prediction(example, row)
            found.append(Explanation(example, prediction, by_label, own, verdict=verdict))
        return found

    def _by_word(self, found: Explanation, chunks: np.ndarray, branch: np.ndarray) -> np.ndarray:
        """From [R, T] and [R, S] reads of steps. The words of a step share its read."""
        sizes = self._step_sizes(found.example.chunks)
        asked = sum(map(size_of, found.example.branch(found.prediction)))
        branch = np.pad(branch, ((0, 0), (asked, 0)))[:, -1 - asked : -1]
        return np.hstack([np.repeat(chunks[:, : len(sizes)] / sizes, sizes, axis=1), branch])
