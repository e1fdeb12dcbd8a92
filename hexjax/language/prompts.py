"""Contexts and commands as GPT-2's tokens, and the loss that teaches it commands."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.language.continuations import log_probabilities
from hexjax.language.padding import Tokens
from hexjax.language.transcripts import Context, Move
from hexjax.language.transformer import GPT2, Params
from runjax.hub import Tokenizer

COMMAND_TOKENS = 12  # the most that are tuned on; the costly output layer runs on these alone


class Prompter:
    """Writes CALM's marks if the tokeniser has them, and otherwise a transcript with prompts.

    Args:
        max_length: of a context together with a command's `COMMAND_TOKENS`.
    """

    def __init__(self, tokenizer: Tokenizer, max_length: int) -> None:
        self._tokenizer, self.context_length = tokenizer, max_length - COMMAND_TOKENS
        if tokenizer.sep_token:
            self.end: int = tokenizer.sep_token_id
            self._opening, self._prompt = [tokenizer.cls_token_id], [self.end]
        else:
            self.end = tokenizer.encode("\n")[-1]
            self._opening, self._prompt = [], [self.end, *tokenizer.encode(">")]

    def context(self, context: Context) -> list[int]:
        """Observations that are too long lose their beginnings, and the earlier one the more."""
        earlier, action, later = map(self._encode, context)
        middle = [*self._prompt, *action[:COMMAND_TOKENS], self.end]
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
        ids = np.array(context + self.command(move.command)[:COMMAND_TOKENS], np.int32)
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
    weights, places = jax.lax.top_k(batch["is_command"].astype(jnp.float32), COMMAND_TOKENS)
    logs = log_probabilities(module, params, jnp.take_along_axis(hidden, places[..., None], axis=1))
    targets = jnp.take_along_axis(batch["targets"], places, axis=1)
    return -(weights * jnp.take_along_axis(logs, targets[..., None], axis=2)[..., 0]).sum(axis=1)
