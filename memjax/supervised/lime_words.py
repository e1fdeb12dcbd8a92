"""LIME (Ribeiro et al., 2016) on the words of an example. The `lime` package is optional."""

import dataclasses

import numpy as np

from memjax.data.sequences import PADDING
from memjax.supervised.examination import Examination
from runjax.errors import UserError


def lime_weights(examination: Examination, at: int, fixed: int, samples: int) -> np.ndarray:
    """How much each word of an example's chunks, and then of each choice, speaks for its answer.

    Args:
        fixed: the steps of the question, which begin each branch and are never perturbed.
    """
    try:
        from lime.lime_text import LimeTextExplainer
    except ImportError:
        raise UserError("LIME needs its package: pip install 'hexmem[lime]'") from None
    if samples < 2:
        raise UserError(f"samples must be at least 2, got {samples}")
    data, table = examination._data, examination._table
    example = data.take(np.array([at]), steps := int(data.lengths[at]))
    rows = np.concatenate([example.rows[0], example.branch_rows.ravel()])
    is_fixed = (example.branch_rows != PADDING).cumsum(axis=-1) <= fixed
    members = np.asarray(table.members)[rows]
    is_word = (members != PADDING) & ~np.append(np.zeros(steps, bool), is_fixed)[:, None]
    if (count := int(is_word.sum())) < 2:
        raise UserError("LIME needs an example of at least two words")

    def predict_texts(texts: list[str]) -> np.ndarray:
        kept = np.zeros((len(texts), count), bool)
        for row, text in enumerate(texts):
            kept[row, list(map(int, text.split()))] = True
        edited = np.tile(members, (len(texts), 1, 1))  # each variant gets rows of its own
        edited[:, is_word] *= kept
        own = edited.any(axis=-1) * np.arange(1, 1 + edited[..., 0].size).reshape(len(texts), -1)
        edited = edited.reshape(-1, members.shape[1])
        edited = np.pad(edited, ((1, (1 << len(edited).bit_length()) - len(edited)), (0, 0)))
        variants = example.take(np.zeros(len(texts), int)).replace(
            rows=own[:, :steps], branch_rows=own[:, steps:].reshape(-1, *is_fixed.shape[1:])
        )
        variants, own_table = variants.keep_steps(variants.rows > 0), table.replace(members=edited)
        return dataclasses.replace(examination, _data=variants, _table=own_table).probabilities

    # LIME sees each word as its position, so that a repeated word is removed one place at a time.
    explainer = LimeTextExplainer(split_expression=r"\s+", feature_selection="none", random_state=0)
    text, answer = " ".join(map(str, range(count))), examination.probabilities[at].argmax()
    found = explainer.explain_instance(text, predict_texts, (answer,), None, count, samples)
    weights = dict(found.as_list(answer))
    return np.array([weights[word] for word in text.split()])
