"""A relational graph convolution (Schlichtkrull et al., 2018), for one example."""

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax import Array


class RelationalConvolution(nn.Module):
    """h_i = ReLU(W_0 x_i + b + sum_r W_r mean_{j in N_r(i)} x_j), with each relation both ways."""

    size: int
    num_relations: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, key: Array | None = None) -> tuple[Array, None]:
        """From nodes [N, D] and relation ids [E] to vectors [N, size]. It has no attention."""
        count, kinds = len(graph.nodes), 2 * self.num_relations
        readers = jnp.concatenate([graph.senders, graph.receivers])
        sources = jnp.concatenate([graph.receivers, graph.senders])
        kind = jnp.concatenate([graph.edges, graph.edges + self.num_relations])
        cells, is_real = readers * kinds + kind, jnp.tile(graph.edges > 0, 2).astype(float)
        shares = is_real / jnp.maximum(jraph.segment_sum(is_real, cells, count * kinds), 1)[cells]
        shares = nn.Dropout(self.dropout)(shares, deterministic=key is None, rng=key)
        means = jraph.segment_sum(shares[:, None] * graph.nodes[sources], cells, count * kinds)
        # A node hears few of the kinds, so the weights are scaled for one.
        init = nn.initializers.variance_scaling(kinds, "fan_in", "truncated_normal")
        heard = nn.Dense(self.size, use_bias=False, kernel_init=init, name="relations")
        own = nn.Dense(self.size, name="own")(graph.nodes)
        return nn.relu(own + heard(means.reshape(count, -1))), None
