"""CALM (Yao et al., 2020): which commands a player might try next."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from hexjax.language.continuations import score_continuations, search_continuations
from hexjax.language.padding import padded_batches, padded_length
from hexjax.language.pretrained import TUNING, Pretrained, load_pretrained
from hexjax.language.prompts import COMMAND_TOKENS, Prompter
from hexjax.language.transcripts import Context
from hexjax.language.transformer import GPT2
from runjax import UserError

_CALM_LENGTH = 256


class Proposal(NamedTuple):
    command: str
    log_probability: float


class ActionModel:
    """A context is (observation, action, next observation).

    Args:
        model: a GPT-2, tuned or not, or what `load_pretrained` takes.
        max_length: tokens of a context and a command; by default as in its tuning, or 256.
        game: the name of the game to be explained. A model that was tuned on it is refused.
    """

    def __init__(
        self,
        model: str | Path | Pretrained,
        *,
        max_length: int | None = None,
        game: str | None = None,
    ) -> None:
        self.model = model if isinstance(model, Pretrained) else load_pretrained(model)
        if not isinstance(module := self.model.module, GPT2):
            raise UserError(f"{self.model.name} cannot write commands; give a GPT-2")
        if game:
            self.model.require_unseen(Path(game).stem.lower())
        if max_length is None:
            tuned = self.model.config.get(TUNING, {})
            max_length = tuned.get("max_length", min(_CALM_LENGTH, self.model.max_length))
        if not 32 <= max_length <= self.model.max_length:
            raise UserError(f"max_length must be between 32 and {self.model.max_length}")
        self._prompter = Prompter(self.model.tokenizer, max_length)
        score = functools.partial(score_continuations, module)
        self._score = jax.jit(jax.vmap(score, (None, 0, 0, 0, 0)))
        search = functools.partial(search_continuations, module, end=self._prompter.end)
        self._search = jax.jit(jax.vmap(search, (None, 0, 0, None, None)), static_argnums=(3, 4))

    def propose(
        self, contexts: Sequence[Context], top_k: int = 30, *, beams: int = 40, max_tokens: int = 10
    ) -> list[list[Proposal]]:
        """Each context's likeliest commands, in lower case; `max_tokens` counts a command's end.

        As in CALM, length has no penalty. Unlike CALM, it bans no words.
        """
        if not (1 <= top_k <= beams <= len(self.model.tokenizer) and max_tokens >= 2):
            raise UserError("top_k must be from 1 to beams, and max_tokens at least 2")
        self._require_room(max_tokens)
        proposals: list[list[Proposal]] = [[] for _ in contexts]
        for indices, ids, lengths in self._batches(contexts):
            found = self._search(self.model.params, ids, lengths, beams, max_tokens)
            tokens, scores = found.tokens.tolist(), self._checked(found.scores).tolist()
            for row, index in enumerate(indices):
                best: dict[str, float] = {}
                for command, score in zip(tokens[row], scores[row], strict=True):
                    if (text := self._prompter.decode(command)) and score > -np.inf:
                        best.setdefault(text, score)
                proposals[index] = list(map(Proposal._make, best.items()))[:top_k]
        return proposals

    def score(
        self, contexts: Sequence[Context], commands: Sequence[Sequence[str]]
    ) -> list[np.ndarray]:
        """For each context, the log-probability of each of its commands."""
        if len(contexts) != len(commands) or any(isinstance(some, str) for some in commands):
            raise UserError("give a list of commands for each context")
        encoded = [list(map(self._prompter.command, some)) for some in commands]
        scores = [np.zeros(0)] * len(contexts)
        for indices, ids, lengths in self._batches(contexts):
            sizes = [len(command) for index in indices for command in encoded[index]]
            self._require_room(max(sizes, default=0))
            count = max(len(encoded[index]) for index in indices)
            tokens = np.full((len(ids), _round_up(count), _round_up(max(sizes, default=0))), -1)
            for row, index in enumerate(indices):
                for place, command in enumerate(encoded[index]):
                    tokens[row, place, : len(command)] = command
            found = self._score(self.model.params, ids, lengths, tokens.clip(0), tokens >= 0)
            for index, row in zip(indices, self._checked(found), strict=False):
                scores[index] = row[: len(encoded[index])]
        return scores

    def _batches(
        self, contexts: Sequence[Context]
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Indices of contexts, their [B, P] padded tokens and their [B] lengths."""
        for context in contexts:
            if isinstance(context, str) or [type(text) for text in context] != [str] * 3:
                raise UserError("a context must be (observation, action, next observation)")
        sequences = [{"ids": np.array(self._prompter.context(c), np.int32)} for c in contexts]
        rows = 1 if jax.default_backend() == "cpu" else 16
        limit = self._prompter.context_length
        for indices, batch in padded_batches(sequences, limit, lambda _: rows):
            yield indices, batch["ids"], batch["mask"].sum(axis=1).clip(1)

    def _require_room(self, tokens: int) -> None:
        if _round_up(tokens) > (room := self.model.max_length - self._prompter.context_length):
            raise UserError(f"a command of {tokens} tokens is too long; about {room} fit")

    def _checked(self, scores: Array | np.ndarray) -> np.ndarray:
        if np.isnan(scores := np.asarray(scores)).any():
            raise UserError(f"{self.model.name} gives numbers that are not finite; use another")
        return scores


def _round_up(count: int) -> int:
    """To one of a few sizes, so that little is compiled."""
    small = (size for size in (4, 8, COMMAND_TOKENS) if size >= count)
    return next(small, padded_length(count, count + 256))
