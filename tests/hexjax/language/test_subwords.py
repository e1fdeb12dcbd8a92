from hexjax.language import Subwords

TEXTS = ["The brass lantern is on the table.", "Take the lantern from the table!"] * 3


def test_known_words_are_one_piece_and_any_word_can_be_spelled():
    subwords = Subwords.train(TEXTS, 200)
    assert len(subwords.encode("LANTERN")) == 1
    assert subwords.encode("LANTERN") == subwords.encode("lantern")
    assert min(subwords.encode("xyzzy q_9 {}")) > 1  # neither padding nor unknown
    assert len(subwords) <= 200


def test_spans_point_at_whole_words():
    subwords, text = Subwords.train(TEXTS, 200), "The\n  zq, lantern"
    words = [text[start:end] for start, end in subwords.spans(text)]
    assert len(words) == len(subwords.encode(text))
    assert list(dict.fromkeys(words)) == ["The", "zq", ",", "lantern"]


def test_training_repeats():
    assert Subwords.train(TEXTS, 200).model == Subwords.train(TEXTS, 200).model
