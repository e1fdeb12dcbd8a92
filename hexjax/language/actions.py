"""CALM (Yao et al., 2020): which commands a player might try next, and the loss that teaches it."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.language.continuations import (
    log_probabilities,
    score_continuations,
    search_continuations,
)
from hexjax.language.padding import Tokens, padded_length
from hexjax.language.pretrained import TUNING, Pretrained, checked, load_pretrained
from hexjax.language.transcripts import Context, Move
from hexjax.language.transformer import GPT2, Params
from runjax import UserError
from runjax.hub import Tokenizer

_COMMAND_TOKENS = 12  # the most that are tuned on; the costly output layer runs on these alone
_CALM_LENGTH = 256


class Prompter:
    """Writes CALM's marks if the tokeniser has them, and otherwise a transcript with prompts.

    Args:
        max_length: of a context together with a command's `_COMMAND_TOKENS`.
    """

    def __init__(self, tokenizer: Tokenizer, max_length: int) -> None:
        self._tokenizer, self.context_length = tokenizer, max_length - _COMMAND_TOKENS
        if tokenizer.sep_token:
            self.end: int = tokenizer.sep_token_id
            self._opening, self._prompt = [tokenizer.cls_token_id], [self.end]
        else:
            self.end = tokenizer.encode("\n")[-1]
            self._opening, self._prompt = [], [self.end, *tokenizer.encode(">")]

    def context(self, context: Context) -> list[int]:
        """Observations that are too long lose their beginnings, and the earlier one the more."""
        earlier, action, later = map(self._encode, context)
        middle = [*self._prompt, *action[:_COMMAND_TOKENS], self.end]
        room = self.context_length - len(self._opening + middle + self._prompt)
        earlier = _tail(earlier, max(room // 3, room - len(later)))
        later = _tail(later, room - len(earlier))
        return [*self._opening, *earlier, *middle, *later, *self._prompt]

    def command(self, command: str) -> list[int]:
        return [*self._encode(command), self.end]

    def decode(self, tokens: list[int]) -> str:
        text = self._tokenizer.decode(tokens[: tokens.index(self.end)], skip_special_tokens=True)
        return " ".join(text.lower().split())

    def example(self, move: Move) -> Tokens:
        """With "targets", the next token, and "is_command" where that belongs to the command."""
        context = self.context(move.context)
        ids = np.array(context + self.command(move.command)[:_COMMAND_TOKENS], np.int32)
        is_command = np.arange(1, len(ids)) >= len(context)
        return {"ids": ids[:-1], "targets": ids[1:], "is_command": is_command}

    def _encode(self, text: str) -> list[int]:
        spaced = "".join(f" {word}" for word in text.split())
        # A game that prints "[SEP]" has printed text.
        return self._tokenizer.encode(
            spaced, add_special_tokens=False, split_special_tokens=True, verbose=False
        )


def _tail(tokens: list[int], count: int) -> list[int]:
    return tokens[max(0, len(tokens) - count) :]


def command_loss(module: GPT2, params: Params, batch: dict[str, Array], key: Array) -> Array:
    """[B] negative log-probabilities of the commands in a padded batch of examples."""
    hidden, _ = module.apply(
        params, batch["ids"], deterministic=False, rngs={"dropout": key}, method="read"
    )
    weights, places = jax.lax.top_k(batch["is_command"].astype(jnp.float32), _COMMAND_TOKENS)
    logs = log_probabilities(module, params, jnp.take_along_axis(hidden, places[..., None], axis=1))
    targets = jnp.take_along_axis(batch["targets"], places, axis=1)
    return -(weights * jnp.take_along_axis(logs, targets[..., None], axis=2)[..., 0]).sum(axis=1)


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
        self._score = jax.jit(functools.partial(score_continuations, module))
        search = functools.partial(search_continuations, module, end=self._prompter.end)
        self._search = jax.jit(search, static_argnums=(3, 4))

    def propose(
        self, contexts: Sequence[Context], top_k: int = 30, *, beams: int = 40, max_tokens: int = 10
    ) -> list[list[Proposal]]:
        """Each context's likeliest commands, in lower case; `max_tokens` counts a command's end.

        As in CALM, length has no penalty. Unlike CALM, it bans no words.
        """
        if not (1 <= top_k <= beams <= len(self.model.tokenizer) and max_tokens >= 2):
            raise UserError("top_k must be from 1 to beams, and max_tokens at least 2")
        self._require_room(max_tokens)
        return [self._proposals(context, beams, max_tokens)[:top_k] for context in contexts]

    def score(
        self, contexts: Sequence[Context], commands: Sequence[Sequence[str]]
    ) -> list[np.ndarray]:
        """For each context, the log-probability of each of its commands."""
        if len(contexts) != len(commands) or any(isinstance(some, str) for some in commands):
            raise UserError("give a list of commands for each context")
        return list(map(self._scores, contexts, commands))

    def _proposals(self, context: Context, beams: int, max_tokens: int) -> list[Proposal]:
        found = self._search(self.model.params, *self._padded(context), beams, max_tokens)
        best: dict[str, float] = {}
        scores = checked(self.model, found.scores).tolist()
        for command, score in zip(found.tokens.tolist(), scores, strict=True):
            if (text := self._prompter.decode(command)) and score > -np.inf:
                best.setdefault(text, score)
        return list(map(Proposal._make, best.items()))

    def _scores(self, context: Context, commands: Sequence[str]) -> np.ndarray:
        encoded = list(map(self._prompter.command, commands))
        self._require_room(longest := max(map(len, encoded), default=0))
        tokens = np.full((_round_up(len(encoded)), _round_up(longest)), -1)
        for row, command in enumerate(encoded):
            tokens[row, : len(command)] = command
        found = self._score(self.model.params, *self._padded(context), tokens.clip(0), tokens >= 0)
        return checked(self.model, found)[: len(encoded)]

    def _padded(self, context: Context) -> tuple[np.ndarray, int]:
        """Its [P] tokens, and how many are real."""
        if isinstance(context, str) or [type(text) for text in context] != [str] * 3:
            raise UserError("a context must be (observation, action, next observation)")
        ids = np.array(self._prompter.context(context), np.int32)
        size = padded_length(len(ids), self._prompter.context_length)
        return np.pad(ids, (0, size - len(ids))), len(ids)

    def _require_room(self, tokens: int) -> None:
        if _round_up(tokens) > (room := self.model.max_length - self._prompter.context_length):
            raise UserError(f"a command of {tokens} tokens is too long; about {room} fit")


def _round_up(count: int) -> int:
    """To one of a few sizes, so that little is compiled."""
    small = (size for size in (4, 8, _COMMAND_TOKENS) if size >= count)
    return next(small, padded_length(count, count + 256))
