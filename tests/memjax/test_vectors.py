import gzip
import struct

import numpy as np
import pytest

from memjax import Example
from memjax.data.vectoriser import Vectoriser
from memjax.data.vectors import word_vectors
from runjax import UserError

VECTORS = {"the": [0.5, -1, 2], "café": [1, 0.25, 0], "Paris": [3, 4, -0.125], ".": [0, 1, 1]}
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in VECTORS.items())


def binary(gap):
    rows = (word.encode() + b" " + struct.pack("<3f", *row) + gap for word, row in VECTORS.items())
    return b"4 3\n" + b"".join(rows)


FORMS = {
    "GloVe": GLOVE.encode(),
    "GloVe with a phrase": (GLOVE + ". . . 9 9 9\n").encode(),
    "word2vec text": ("4 3\n" + GLOVE.replace("\n", " \r\n")).encode("utf-8-sig"),
    "UTF-16": ("4 3\n" + GLOVE).encode("utf-16"),
    "word2vec binary": binary(b"\n"),
    "gzipped binary without newlines": gzip.compress(binary(b"")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_vector_file(tmp_path, form):
    (tmp_path / "vectors").write_bytes(FORMS[form])
    found = word_vectors(str(tmp_path / "vectors"), ["The", "café", "paris", ".", "unheard"])
    np.testing.assert_array_equal(found, [*VECTORS.values(), [np.nan] * 3])


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (binary(b"\n")[:-6], "cut short or damaged at word 4"),
        (gzip.compress(GLOVE.encode())[:-9], "cut short"),
        (GLOVE.replace("0.25 ", "").encode(), "line 2: not a word and 3"),
        (GLOVE.replace("0.5", "nan").encode(), "line 1: not a word and 3 finite"),
        (("5 3\n" + GLOVE).encode(), "has 4 words"),
        (b"", "line 1"),
        (GLOVE.encode("cp1252"), "save it as UTF-8$"),
    ],
    ids=range(7),
)
def test_a_broken_vector_file_is_refused(tmp_path, contents, complaint):
    (tmp_path / "vectors").write_bytes(contents)
    with pytest.raises(UserError, match=complaint):
        word_vectors(str(tmp_path / "vectors"), ["the"])


def test_a_model_gives_the_mean_of_a_words_pieces(tmp_path):
    from safetensors.numpy import save_file
    from transformers import BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "run", "##s", "far"]
    BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"no model\.safetensors"):
        word_vectors(str(tmp_path), ["far"])
    rows = np.arange(16, dtype=np.float16).reshape(8, 2)
    save_file({"bert.embeddings.word_embeddings.weight": rows}, tmp_path / "model.safetensors")
    assert word_vectors(str(tmp_path), ["runs", "far"]).tolist() == [[11, 12], [14, 15]]


def test_new_words_come_from_the_same_source_or_not_at_all(tmp_path):
    file = tmp_path / "vectors.txt"
    file.write_text(GLOVE)
    vectoriser = Vectoriser.fit([Example(["the ."], 0), Example(["."], 1)], str(file))
    later = [Example(["Paris unheard"])]
    data, table = vectoriser.knowing(later).encode(later)
    paris, unheard = table.vectors[table.members[data.rows[0], 0]]
    np.testing.assert_allclose(paris, (np.array([3, 4, -0.125]) - [0.25, 0, 1.5]) / [0.25, 1, 0.5])
    assert np.abs(unheard).tolist() == [1, 1, 1]
    file.write_text(GLOVE.replace("0.5", "7"))
    with pytest.raises(UserError, match="other word vectors"):
        vectoriser.knowing(later)
    file.unlink()
    assert vectoriser.knowing([Example(["the"])]) is vectoriser
    with pytest.raises(UserError, match="no word vectors at"):
        vectoriser.knowing(later)


def test_a_stray_byte_is_not_read_as_another_word(tmp_path):
    (tmp_path / "vectors").write_bytes(GLOVE.encode() + b"na\x81ve 1 2 3\n")
    with pytest.raises(UserError, match="not text"):
        word_vectors(str(tmp_path / "vectors"), ["café"])
