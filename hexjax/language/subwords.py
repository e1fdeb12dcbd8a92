"""A sub-word tokeniser trained on a game's own text, so that nothing is downloaded."""

import functools
import io
import re
import string
from collections.abc import Iterable
from typing import Self

import sentencepiece

_WORD = re.compile(r"\w+|[^\w\s]")


class Subwords:
    """Lower-case byte-pair pieces. Id 0 is padding; any ASCII word can be spelled."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        """The SentencePiece model, which a run stores."""
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._pieces = functools.lru_cache(50_000)(self._processor.encode)

    @classmethod
    def train(cls, texts: Iterable[str], max_size: int) -> Self:
        """Learns at most `max_size` pieces; a small game needs fewer."""
        alphabet = " ".join(string.ascii_lowercase + string.digits + string.punctuation)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(
                " ".join(_WORD.findall(text.lower())) for text in (*texts, alphabet)
            ),
            model_writer=model,
            model_type="bpe",
            vocab_size=max_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            unk_id=1,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def encode(self, text: str) -> list[int]:
        return [piece for word in _WORD.findall(text) for piece in self._pieces(word.lower())]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """For each piece of `encode(text)`, where its whole word begins and ends in the text."""
        return [word.span() for word in _WORD.finditer(text) for _ in self._pieces(word[0].lower())]
