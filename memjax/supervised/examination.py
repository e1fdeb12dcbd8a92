"""One seed's model on a set of examples: its predictions, their explanations, and tests of both.

Axes: E examples, C chunks, A answers (choices or classes).
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from memjax.data.examples import Example, Label
from memjax.data.sequences import Sequences, StepTable
from memjax.dnc.core import Params, without_output
from memjax.supervised import passes
from memjax.supervised.readers import Reader
from memjax.tracking.history import Top
from memjax.tracking.ranking import among_top, hits, mean_where
from memjax.tracking.verdicts import Verdict, judge, lead_of, shares_of
from runjax.errors import UserError

Explainer = Literal["weights", "votes", "leave-one-out", "gradient"]
Scores = dict[str, float | None]
_MOST_TIED = 4  # chunks of an example that are removed to test a pick; all would be quadratic
_SAME_NUMBER = 0.25  # standard deviations of the training labels
_CLEAR_LOG_ODDS = np.log(3)
_VARIANTS_AT_ONCE = 8192


@dataclasses.dataclass(frozen=True, eq=False)
class Examination:
    """Get one from `Classifier.examine`. Each pass over the examples is made once, when needed."""

    _reader: Reader
    _params: Params
    _data: Sequences
    _table: StepTable
    _tops: tuple[Top, ...] = (10,)
    _examples: Sequence[Example] = ()
    _classes: Sequence[Label] = ()
    _has_learnt: bool = True

    @functools.cached_property
    def has_chunk(self) -> np.ndarray:
        """[E, C], False for padding."""
        return self._data.has_chunk

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """[E, A]; or [E, 1], a number in standard deviations from the training mean."""
        return self._pass(self._data, passes.predict)

    @property
    def accuracy(self) -> float:
        """An example with no label, or with one that training never saw, counts as wrong.

        Where the labels are numbers to predict, this is R².
        """
        return self._score(np.ones(len(self._data), bool))

    @property
    def beats_guessing(self) -> bool:
        """Whether the predictions do clearly better than they do shuffled among the examples."""
        random, everyone = np.random.default_rng(0), np.arange(len(self._data))
        shuffled = [self._score(everyone, random.permutation(everyone)) for _ in range(200)]
        # Three deviations, or, where the examples are too few for that, half way to perfect.
        needed = min(3 * np.std(shuffled), (1 - np.mean(shuffled)) / 2)
        return bool(self.accuracy - np.mean(shuffled) > needed + 1e-6)

    @property
    def read_peak(self) -> float:
        """The median example's largest read of a chunk's cell over the mean one; 1 is flat."""
        return float(np.median(self._tracked.peak))

    @functools.cached_property
    def disagrees(self) -> np.ndarray:
        """[E], True where some chunk alone gives the prediction and some other does not."""
        reproduces = self._alone_reproduces
        return reproduces.any(axis=1) & (~reproduces & self.has_chunk).any(axis=1)

    def relevance(self, explainer: Explainer = "weights", top: Top | None = None) -> np.ndarray:
        """[E, C]. `top` is the number of cells that "votes" tracks."""
        data = self._data
        if explainer == "weights":
            return data.sum_by_chunk(self._tracked.weights.mean(axis=1))
        if explainer == "votes":
            top = self._tops[0] if top is None else top
            if top not in self._tops:
                return dataclasses.replace(self, _tops=(top,)).relevance("votes")
            votes = self._tracked.votes[:, self._tops.index(top)]
            return data.sum_by_chunk(votes).round(4)  # shared votes must add up to equal totals
        if explainer == "gradient":
            return data.sum_by_chunk(self._pass(data, passes.gradients))
        if explainer == "leave-one-out":
            examples, chunks = np.nonzero(self.has_chunk)
            fall = self.probabilities[examples] - self._by_chunk(examples, chunks, alone=False)
            fall = fall[np.arange(len(fall)), self.probabilities.argmax(axis=1)[examples]]
            relevance = np.zeros(self.has_chunk.shape)
            relevance[examples, chunks] = np.abs(fall) if self._reader.regresses else fall
            return relevance
        raise UserError(f"no explainer {explainer!r}; use one of {', '.join(get_args(Explainer))}")

    def picks(self) -> dict[str, np.ndarray]:
        """[E, C] relevances that put first the best or the worst chunk, and the baselines."""
        picks: dict[str, np.ndarray] = {}
        for explainer in ("weights", "votes"):
            relevance = self.relevance(explainer)
            picks |= {f"{explainer}_best": relevance, f"{explainer}_worst": -relevance}
        return picks | {
            "random": self.has_chunk * 0,
            "last": self.has_chunk.cumsum(axis=1),
            # Flat reads favour the chunk with the most steps, so tracking must beat this too.
            "longest": self._data.sum_by_chunk(np.ones(self._data.rows.shape)),
        }

    def reproduced(self, relevance: np.ndarray) -> Scores:
        """How often the most relevant chunk of [E, C], read alone, gives the same prediction."""
        same = hits(self._checked(relevance), self.has_chunk, self._alone_reproduces)
        return {"alone": float(same.mean()), "alone_disagreeing": mean_where(same, self.disagrees)}

    def faithfulness(self, relevance: np.ndarray) -> Scores:
        """Every test of an [E, C] relevance, yours too; docs/own-data.md defines them."""
        scores, tied = self.reproduced(relevance), among_top(relevance, self.has_chunk) > 0
        draws = np.where(tied, np.random.default_rng(0).random(tied.shape), np.inf)
        tried = tied & (draws.argsort(axis=1).argsort(axis=1) < _MOST_TIED)
        changes = self._removal_changes
        if (new := np.nonzero(tried & np.isnan(changes)))[0].size:
            changes[new] = ~self._is_same(new[0], self._by_chunk(new[0], new[1], alone=False))
        changed = changes.mean(axis=1, where=tried)
        scores["removed"] = float(changed.mean())
        scores["removed_disagreeing"] = mean_where(changed, self.disagrees)
        return scores | self.rationales_found(relevance)

    def rationales_found(self, relevance: np.ndarray) -> Scores:
        """How often the top chunks of [E, C] are the known ones; empty if none is known."""
        counted = self._supports.any(axis=1) & self._is_right
        return {name: mean_where(found, counted) for name, found in self._found(relevance).items()}

    def verdicts(self, relevance: np.ndarray | None = None) -> list[Verdict]:
        """Tests each example's explanation: tracking by weights, or else any [E, C] relevance."""
        data, reader, by_hop, bare = self._data, self._reader, None, None
        if relevance is None and (hops := reader.config.dnc.hops):
            heads = np.split(self._tracked.weights, hops, axis=1)
            by_hop = np.stack([data.sum_by_chunk(each.mean(axis=1)) for each in heads], axis=1)
        relevance = self.relevance() if relevance is None else self._checked(relevance)
        if not self._has_learnt:
            tops = np.where(self.has_chunk, relevance, -np.inf).argmax(axis=1).tolist()
            return [Verdict("unlearnt", (t,), r) for t, r in zip(tops, relevance, strict=True)]
        if reader.has_memory and not reader.config.isolate_chunks:
            bare = self._lead(np.arange(len(data)), self._without("reads").probabilities)
        return judge(
            lambda examples, kept: self._lead(examples, self._edited(examples, kept)),
            relevance,
            self.has_chunk,
            by_hop,
            clear=0 if reader.regresses else _CLEAR_LOG_ODDS,
            has_background=True,
            without_reads=bare,
        )

    def controls(self) -> dict[str, float]:
        """Accuracy with another example's chunks, and with either part of the output zeroed."""
        data, controls = self._data, {}
        if len(data) > 1:
            # A random cycle, since any fixed offset may meet a pattern in the file's order.
            order = np.random.default_rng(0).permutation(len(data))
            others = data.take(np.roll(order, 1)[order.argsort()])
            swapped = data.replace(rows=others.rows, chunk_ids=others.chunk_ids)
            controls["other_chunks"] = dataclasses.replace(self, _data=swapped).accuracy
        for part in ("bypass", "reads") if self._reader.has_memory else ():
            controls[f"{part}_zeroed"] = self._without(part).accuracy
        return controls

    def measures(self) -> dict[str, Any]:
        """What `summary.json` holds for a seed, besides its accuracy."""
        if not self._reader.has_memory:
            return {"controls": self.controls()}
        picks = self.picks()
        verdicts = self.verdicts()
        verified = np.array([verdict.verified for verdict in verdicts])
        found = self._found(np.stack([verdict.relevance for verdict in verdicts]))
        is_known = self._supports.any(axis=1)

        def figures(among: np.ndarray) -> Scores:
            scores: Scores = {"examples": int(among.sum()), "score": self._score(among)}
            scores["verified"] = mean_where(verified, among)
            counted = among & is_known & self._is_right
            scores |= {name: mean_where(values, counted) for name, values in found.items()}
            if found:
                misleads = verified * (1 - found["supporting"])
                scores["wrong_but_verified"] = mean_where(misleads, counted)
            return scores

        known = [*map(str, self._classes), ""]  # the last is for the label -1
        classes = [known[at] for at in self._data.labels] if self._classes else []
        slices = {"by_class": classes, "by_group": [each.group or "" for each in self._examples]}
        return {
            title: {name: figures(np.array(names) == name) for name in dict.fromkeys(names) if name}
            for title, names in slices.items()
            if any(names)
        } | {
            "controls": self.controls(),
            "read_peak": self.read_peak,
            "coverage": float(self.disagrees.mean()),
            "picks": {name: self.faithfulness(relevance) for name, relevance in picks.items()},
            "verdicts": shares_of(verdicts),
            "overall": figures(np.ones(len(verdicts), bool)),
        }

    def head_reads(self) -> tuple[np.ndarray, np.ndarray]:
        """What each head reads at the query: [E, R, T] of the chunks, [E, R, S] of the branch."""
        return self._tracked.weights, self._tracked.branch_weights

    def _pass(self, data: Sequences, *call: object) -> Any:
        return passes.run_pass(call, self._reader, self._params, data, self._table)

    def _without(self, part: str) -> "Examination":
        return dataclasses.replace(self, _params=without_output(self._params, part))

    @property
    def _is_right(self) -> np.ndarray:
        if self._reader.regresses:
            return np.abs(self.probabilities[:, 0] - self._data.labels) < _SAME_NUMBER
        return self.probabilities.argmax(axis=1) == self._data.labels

    @property
    def _loss(self) -> float:
        found, labels = self.probabilities, self._data.labels
        if self._reader.regresses:
            return float(np.square(found[:, 0] - labels).mean())
        return float(-np.log(np.maximum(found[np.arange(len(found)), labels], 1e-30)).mean())

    def _score(self, among: np.ndarray, predicted: np.ndarray | None = None) -> float:
        """Of the labels of some examples, given their own predictions or those of others."""
        labels = self._data.labels[among]
        found = self.probabilities[among if predicted is None else predicted]
        if self._reader.regresses:
            return float(1 - np.square(found[:, 0] - labels).mean() / (labels.var() or 1))
        return float(np.mean(found.argmax(axis=1) == labels))

    def _is_same(self, examples: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """[n], whether [n, A] probabilities give the predictions of these examples."""
        if self._reader.regresses:
            return np.abs(changed - self.probabilities[examples])[:, 0] < _SAME_NUMBER
        return changed.argmax(axis=1) == self.probabilities[examples].argmax(axis=1)

    def _lead(self, examples: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """[n] log-odds of these examples' predictions. A number's lead falls from 1 as it moves."""
        before = self.probabilities[examples]
        if self._reader.regresses:
            return 1 - np.abs(changed - before)[:, 0] / (2 * _SAME_NUMBER)
        return lead_of(np.log(np.maximum(changed, 1e-30)), before.argmax(axis=1))

    @functools.cached_property
    def _supports(self) -> np.ndarray:
        supports = np.zeros_like(self.has_chunk)
        for index, example in enumerate(self._examples):
            supports[index, list(example.rationale or ())] = True
        return supports

    def _found(self, relevance: np.ndarray) -> dict[str, np.ndarray]:
        """[E], whether the top chunk is in the rationale, and the share of its k in the top k."""
        if not (supports := self._supports).any():
            return {}
        first, top = (
            hits(self._checked(relevance), self.has_chunk, supports, k)
            for k in (1, supports.sum(axis=1).clip(1))
        )
        return {"supporting": first, "supporting_all": top, "supporting_exactly": top > 1 - 1e-9}

    @functools.cached_property
    def _tracked(self) -> passes.Tracked:
        if not self._reader.has_memory:
            raise UserError("a plain LSTM has no memory to track; use leave-one-out or gradient")
        return self._pass(self._data, passes.track, *self._tops)

    def _by_chunk(self, examples: np.ndarray, chunks: np.ndarray, alone: bool) -> np.ndarray:
        """[n, A] probabilities of [n] examples from one chunk alone, or else from all but it."""
        kept = (np.arange(self.has_chunk.shape[1]) == chunks[:, None]) == alone
        return self._edited(examples, kept)

    def _edited(self, examples: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """[n, A] probabilities of [n] examples with only the [n, C] chunks `kept`."""
        found, lengths = [], self._data.lengths
        for start in range(0, len(examples), _VARIANTS_AT_ONCE):
            block = slice(start, start + _VARIANTS_AT_ONCE)
            copies = self._data.take(examples[block], lengths[examples[block]].max())
            copies = copies.keep_steps(np.take_along_axis(kept[block], copies.chunk_ids, 1))
            found.append(self._pass(copies, passes.predict))
        return np.concatenate(found)

    @functools.cached_property
    def _alone_reproduces(self) -> np.ndarray:
        reproduces, pairs = np.zeros_like(self.has_chunk), np.nonzero(self.has_chunk)
        reproduces[pairs] = self._is_same(pairs[0], self._by_chunk(pairs[0], pairs[1], alone=True))
        return reproduces

    @functools.cached_property
    def _removal_changes(self) -> np.ndarray:
        """[E, C], filled in as chunks are tried."""
        return np.full(self.has_chunk.shape, np.nan)

    def _checked(self, relevance: np.ndarray) -> np.ndarray:
        if np.shape(relevance) != self.has_chunk.shape or np.isnan(relevance[self.has_chunk]).any():
            raise UserError(f"relevance must be {list(self.has_chunk.shape)} numbers, none NaN")
        return relevance
