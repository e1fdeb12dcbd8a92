"""Decoders that hold Q-values and draw among the valid actions, for one example."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from hexjax.models.decoder import MASKED, Distributions, has_slots
from hexjax.models.structures import Belief


class QValues(struct.PyTreeNode):
    """Each of a decoder's Q heads has a Bellman equation of its own."""

    chosen: Array  # [Q] of a command
    best: Array  # [Q] the highest that each head gives
    is_used: Array  # [Q] whether the head has a say in the command
    distributions: Distributions | None = None  # if set, they are taught what is valid


class ValueDecoder(nn.Module):
    """Draws from a softmax over `logits`. Calling it with a command [3] gives its `QValues`."""

    def logits(self, belief: Belief, commands: Array) -> Array:
        """[M] for commands [M, 3], of which none is padding."""
        raise NotImplementedError

    def sample(self, belief: Belief, key: Array) -> Array:
        """Draws a command [3]."""
        valid, chances = self._policy(belief)
        return valid[jax.random.categorical(key, chances)]

    def score(self, belief: Belief, commands: Array) -> Array:
        """Log-probabilities [M] of given commands [M, 3]. A row of -1 is padding, and gets -inf."""
        valid, chances = self._policy(belief)
        is_same = (commands[:, None] == valid).all(axis=-1)
        scores = jax.nn.logsumexp(jnp.where(is_same, chances, MASKED), axis=-1)
        return jnp.where(commands[:, 0] >= 0, scores, -jnp.inf)

    def likeliest(self, belief: Belief, count: int) -> tuple[Array, Array]:
        """The likeliest commands [count, 3] and their probabilities [count]."""
        valid, chances = self._policy(belief)
        best, places = jax.lax.top_k(chances, count)
        return valid[places], jnp.exp(best)

    def valid_logits(self, belief: Belief) -> tuple[Array, Array]:
        """The valid commands [M, 3] and their logits [M]; padding has zeros and a floor."""
        assert belief.valid_actions is not None
        valid = jnp.maximum(belief.valid_actions, 0)
        return valid, jnp.where(belief.valid_actions[:, 0] >= 0, self.logits(belief, valid), MASKED)

    def _policy(self, belief: Belief) -> tuple[Array, Array]:
        valid, logits = self.valid_logits(belief)
        return valid, jax.nn.log_softmax(logits)


class ActionValues(ValueDecoder):
    """DRRN (He et al., 2016): a GRU reads a command, and a hidden layer joins it to the state."""

    slots: tuple[int, ...]
    num_words: int
    hidden_size: int = 128
    recurrent: bool = True
    """Without the GRU, a command is the bag of its template and words."""

    def setup(self) -> None:
        size, wide = self.hidden_size, nn.initializers.normal(1.0)
        self.template_embedding = nn.Embed(len(self.slots), size, embedding_init=wide)
        self.word_embedding = nn.Embed(self.num_words, size, embedding_init=wide)
        self.cell = nn.GRUCell(size)
        self.of_state, self.of_command = nn.Dense(size), nn.Dense(size, use_bias=False)
        self.head = nn.Dense(1)

    def __call__(self, belief: Belief, command: Array) -> QValues:
        best = self.valid_logits(belief)[1].max(keepdims=True)
        return QValues(self.logits(belief, command[None]), best, jnp.ones(1, bool))

    def logits(self, belief: Belief, commands: Array) -> Array:
        # The template is the GRU's first state, so a command with no slot costs it nothing.
        read = jnp.tanh(self.template_embedding(commands[:, 0]))
        slots = jnp.array(self.slots)[commands[:, :1]]
        for slot in range(2):
            word = self.word_embedding(commands[:, 1 + slot])
            further = self.cell(read, word)[0] if self.recurrent else read + word
            read = jnp.where(slot < slots, further, read)
        return self.head(nn.relu(self.of_state(belief.state) + self.of_command(read)))[:, 0]


class TemplateValues(ValueDecoder):
    """TDQN (Hausknecht et al., 2020): a head for the template and one for each word.

    A command's odds are the product of its parts' softmax probabilities.
    """

    slots: tuple[int, ...]
    num_words: int

    def setup(self) -> None:
        flat = nn.initializers.normal(0.01)
        self.template_head = nn.Dense(len(self.slots), kernel_init=flat)
        self.word_heads = nn.DenseGeneral((2, self.num_words), kernel_init=flat)

    def __call__(self, belief: Belief, command: Array) -> QValues:
        templates, words = self.template_head(belief.state), self.word_heads(belief.state)
        is_filled = has_slots(self.slots, command[0])
        return QValues(
            chosen=jnp.append(templates[command[0]], words[jnp.arange(2), command[1:]]),
            best=jnp.append(templates.max(), words.max(axis=-1)),
            is_used=jnp.append(True, is_filled),
            distributions=Distributions(
                nn.log_softmax(templates), nn.log_softmax(words), is_filled
            ),
        )

    def logits(self, belief: Belief, commands: Array) -> Array:
        templates = nn.log_softmax(self.template_head(belief.state))[commands[:, 0]]
        words = nn.log_softmax(self.word_heads(belief.state))[jnp.arange(2), commands[:, 1:]]
        is_filled = has_slots(self.slots, commands[:, 0])
        return templates + (words * is_filled).sum(axis=-1)
