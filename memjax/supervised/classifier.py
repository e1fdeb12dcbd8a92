"""A trained run, ready to predict and explain examples that it has never seen."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from memjax.data.examples import Example, Label, Part, fingerprint
from memjax.data.sources import Source, as_examples, sequences_of
from memjax.data.vectoriser import Vectoriser, step_sizes
from memjax.data.words import size_of
from memjax.supervised.config import FitConfig
from memjax.supervised.examination import Examination, Explainer
from memjax.supervised.explanation import Explanation
from memjax.supervised.lime_words import lime_weights
from memjax.supervised.predictor import Predictor
from memjax.supervised.split import Split
from memjax.supervised.summary import guessing_seeds, summary_tables, warnings_of
from memjax.tracking.history import Top
from memjax.training.trained import Trained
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
    _predictor: Predictor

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
        listed = self.read(examples)
        return list(map(self._prediction, listed, self.examine(listed, seed=seed).probabilities))

    def explain(
        self, examples: Source, explainer: Explainer | None = None, *, seed: int | None = None
    ) -> Rows[Explanation]:
        """Ranks each example's chunks, by default by `config.relevance`, and tests the best."""
        listed = self.read(examples)
        explainer = explainer or (
            self.config.relevance if self._predictor.reader.has_memory else "leave-one-out"
        )
        examination = self.examine(listed, seed=seed)
        self._predictor.reader.warn_if_overfilled(examination._data)
        relevance = None if explainer == "weights" else examination.relevance(explainer)
        found = self._explanations(listed, examination, relevance)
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
        listed, weights = self.read(examples), []
        examination = self.examine(listed, seed=seed)
        predict = functools.partial(self._predictor.probabilities, examination._params)
        relevance = np.zeros(examination.has_chunk.shape)
        with progress_bar("LIME", len(listed), shown=progress) as show:
            for at, example in enumerate(listed):
                one = examination._data.take(np.array([at])), examination._table
                asked = self._step_sizes([] if example.question is None else [example.question])
                answer = int(examination.probabilities[at].argmax())
                weights.append(lime_weights(predict, *one, len(asked), answer, samples))
                ends = np.cumsum([size_of(chunk) for chunk in example.chunks])
                relevance[at, : len(ends)] = list(map(sum, np.split(weights[at], ends)[:-1]))
                show(len(weights), "")
        found = zip(self._explanations(listed, examination, relevance), weights, strict=True)
        return Rows(dataclasses.replace(each, words=words) for each, words in found)

    def examine(
        self, examples: Source, *, seed: int | None = None, tops: tuple[Top, ...] = ()
    ) -> Examination:
        """For accuracy, controls, and tests of any explainer.

        Args:
            tops: the numbers of cells whose votes one pass should count; `config.top` by default.
        """
        listed, seed = self.read(examples), self._seed(seed)
        vectoriser = self._vectoriser.knowing(listed)
        data, table = vectoriser.encode(listed, self.config.words_per_step)
        rationales = [example.rationale for example in listed]
        params, table = jax.device_put((self.params[seed], table))
        tops = tops or (self.config.top,)
        classes = self._vectoriser.classes or ()
        slices = {
            "by_class": [str(classes[at]) if classes and at >= 0 else None for at in data.labels],
            "by_group": [example.group for example in listed],
        }
        slices = {title: names for title, names in slices.items() if any(names)}
        has_learnt = seed not in guessing_seeds(self.summary)
        return Examination(
            self._predictor, params, data, table, rationales, tops, slices, has_learnt
        )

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

    def _explanations(
        self, examples: list[Example], examination: Examination, relevance: np.ndarray | None
    ) -> Rows[Explanation]:
        found, verdicts = Rows[Explanation](), examination.verdicts(relevance)
        for at, (example, row) in enumerate(zip(examples, examination.probabilities, strict=True)):
            by_label = dict(zip(self._vectoriser.labels_of(example), row.tolist(), strict=False))
            own = verdicts[at].relevance[: len(example.chunks)]
            prediction = self._prediction(example, row)
            verdict = dataclasses.replace(verdicts[at], relevance=own)
            found.append(Explanation(example, prediction, by_label, own, verdict=verdict))
        return found

    def _by_word(self, found: Explanation, chunks: np.ndarray, branch: np.ndarray) -> np.ndarray:
        """From [R, T] and [R, S] reads of steps. The words of a step share its read."""
        sizes = self._step_sizes(found.example.chunks)
        asked = sum(map(size_of, found.example.branch(found.prediction)))
        branch = np.pad(branch, ((0, 0), (asked, 0)))[:, -1 - asked : -1]
        return np.hstack([np.repeat(chunks[:, : len(sizes)] / sizes, sizes, axis=1), branch])
