"""Our HEX-RL, which can act only on what it reads from the graph, so its reasons are its causes."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.agent import HexAgent
from hexjax.models.attention import side_by_side
from hexjax.models.base import score_features
from hexjax.models.decoder import word_attention
from hexjax.models.graph_attention import real_nodes
from hexjax.models.importance import node_importance
from hexjax.models.layers import RowDense
from hexjax.models.structures import Belief, Inputs, Pointing, Split, Trace


class GroundedAgent(HexAgent):
    """The text only steers the attention, and the decoder points at the nodes that it rests on."""

    subgraphs: Split = "places"
    read: Callable[[Array, Array, Array, Array], Array] = side_by_side
    num_templates: int | None = None
    """For the affordances, if the decoder has no `slots` to count."""
    roles: int = 0
    """A node affords templates through so many roles; with 0, directly."""
    log_values: bool = False
    """The critic works on a logarithmic scale, so it is as precise about small values as large."""

    def setup(self) -> None:
        super().setup()
        num_templates = self.num_templates or len(self.decoder.slots)
        self.afford = nn.Sequential([RowDense(self.roles or num_templates), nn.softmax])
        if self.roles:
            shape = self.roles, num_templates
            self.of_roles = self.param("of_roles", nn.initializers.normal(1.0), shape)

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        graph_key, mask_key = [None] * 2 if key is None else jax.random.split(key)
        nodes, query, _, trace = self.attend(inputs, tokens, graph_key)
        parts = inputs.subgraphs
        read = self.read(
            nodes, parts.nodes.subgraph, trace.node_attention, trace.subgraph_attention
        )
        state = self.join(jnp.append(read, score_features(inputs.score)))
        # The critic explains nothing, so it may read the text, which speeds learning.
        value = self.critic(jnp.append(state, jnp.tanh(query)))[0]
        value = jnp.sinh(value) if self.log_values else value
        importance, afforded = node_importance(trace, parts), self.afford(nodes)
        belief = self.masked(inputs, state, value, mask_key).replace(
            word_attention=word_attention(parts.nodes.words, importance, self.decoder.num_words),
            template_attention=self._templates(importance @ afforded),
            pointing=Pointing(
                parts, nodes, real_nodes(parts), importance[:, None] * self._templates(afforded)
            ),
        )
        return belief, trace.replace(affordances=self._templates(afforded))

    def _templates(self, afforded: Array) -> Array:
        """[..., A] from distributions over the roles, if there are any."""
        return afforded @ nn.softmax(self.of_roles) if self.roles else afforded
