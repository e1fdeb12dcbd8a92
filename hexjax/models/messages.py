"""Several rounds of graph attention, in which a node also knows the way to it. One example."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.models.graph_attention import real_nodes
from hexjax.models.layers import RowDense
from hexjax.models.subgraphs import FIRST_DIRECTION, HAVE, IN, LAST_DIRECTION, PLAYER

_FARTHEST = 8  # moves
_MOST_HELD = 6  # things; any more count as so many
_CODES = 16  # more than there are directions
_DIRECTIONS = LAST_DIRECTION - FIRST_DIRECTION + 1


def shortest_paths(graph: jraph.GraphsTuple) -> tuple[Array, Array]:
    """For each node [N], the moves from the player's room to it, and the first one's relation.

    A thing is as far as its room. What cannot be reached is 9 moves away, and has direction 0.
    """
    subjects, relations, objects = graph.senders, graph.edges, graph.receivers
    is_link = (relations >= FIRST_DIRECTION) & (relations <= LAST_DIRECTION)
    unreached = (_FARTHEST + 1) * _CODES
    is_start = (relations == IN) & (subjects == PLAYER)
    paths = jnp.full(len(graph.nodes), unreached).at[objects].min(jnp.where(is_start, 0, unreached))

    def relax(_: int, paths: Array) -> Array:  # Bellman-Ford; a path is its length and first move
        before = paths[objects]
        moved = before + _CODES + jnp.where(before == 0, relations, 0)
        further = jnp.where(is_link, moved, jnp.where(relations == IN, before, unreached))
        return paths.at[subjects].min(further)

    return jnp.divmod(jax.lax.fori_loop(0, _FARTHEST + 1, relax, paths), _CODES)


class Round(nn.Module):
    """Each node hears the far ends of its triples, and the graph as a whole.

    As in a relational GCN (Schlichtkrull et al., 2018), each relation has its own messages, both
    ways: "needs diced, is fried" is not "needs fried, is diced". All directions count as one.
    """

    num_relations: int
    message_size: int = 6

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, groups: Array) -> tuple[Array, Array]:
        """From nodes [N, D] to nodes [N, D], and the size of each edge's messages [2, E].

        Args:
            groups: [G, N] weights that sum up each of a few groups of nodes.
        """
        nodes, relations, width = _unit(graph.nodes), graph.edges, self.message_size
        kinds = relations - 1 - (relations - FIRST_DIRECTION).clip(0, _DIRECTIONS - 1)
        count = 2 * max(self.num_relations - _DIRECTIONS, 1)  # of the kinds, both ways
        kinds = jnp.stack([2 * kinds, 2 * kinds + 1])
        ends = jnp.stack([graph.senders, graph.receivers])
        readers = jnp.where(relations > 0, ends * count + kinds, len(nodes) * count)
        said = nn.relu(RowDense(count * width, name="messages")(nodes)).reshape(-1, width)
        messages = said.at[ends[::-1] * count + kinds].get(mode="clip")
        heard = jnp.zeros_like(said).at[readers].add(messages, mode="drop").reshape(len(nodes), -1)
        size = nodes.shape[-1]
        change = RowDense(size, name="own")(nodes)
        change += RowDense(size, use_bias=False, name="heard")(heard * jax.lax.rsqrt(1 + heard))
        overall = nn.relu(nn.Dense(size, name="overall")((groups @ nodes).ravel()))
        change += nn.Dense(size, use_bias=False, name="context")(overall)
        return graph.nodes + nn.leaky_relu(change, 0.1), (relations > 0) * messages.sum(axis=-1)


def _unit(vectors: Array) -> Array:
    """Each row of `vectors` [N, D], with a root mean square of 1."""
    return vectors * jax.lax.rsqrt(jnp.square(vectors).mean(axis=-1, keepdims=True) + 1e-6)


class MessagePassing(nn.Module):
    """A layer for `GraphEncoder`. In place of attention, it gives the size of the messages."""

    rounds: int
    num_relations: int
    noise: float = 0.25
    """Added to the nodes in training, so that a name that was never met does not upset them."""

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, key: Array | None = None) -> tuple[Array, Array]:
        """From nodes [N, D] to nodes [N, D] and weights [2, E, 1]."""
        moves, directions = shortest_paths(graph)
        is_held = jnp.zeros(len(moves), bool).at[graph.receivers].max(graph.edges == HAVE)
        groups = jnp.stack([is_held, moves == 0, real_nodes(graph)])
        groups = groups * jax.lax.rsqrt(1.0 + groups.sum(axis=1, keepdims=True))
        load = jnp.full_like(moves, jnp.minimum(is_held.sum(), _MOST_HELD))
        counted = (moves + is_held, _FARTHEST + 2), (directions, LAST_DIRECTION), (load, _MOST_HELD)
        codes = jnp.hstack([nn.one_hot(ids, most + 1) for ids, most in counted])
        wide, loudness = nn.initializers.normal(0.5), 1e-6 * (graph.edges > 0)
        nodes = graph.nodes + RowDense(graph.nodes.shape[-1], kernel_init=wide, name="ways")(codes)
        if key is not None:  # a random sign for each entry, from few bits, which are dear
            bits = jax.random.bits(key, (len(nodes), -(-nodes.shape[1] // 8)), jnp.uint8)
            nodes += self.noise * (2.0 * jnp.unpackbits(bits, 1, nodes.shape[1]) - 1)
        for _ in range(self.rounds):
            nodes, sizes = Round(self.num_relations)(graph._replace(nodes=nodes), groups)
            loudness += sizes
        return _unit(nodes), loudness[..., None]
