"""What goes into an agent and what comes out. Shapes are for one step of one environment."""

import dataclasses
from typing import Any, Literal

import jraph
from flax import struct
from jax import Array

NUM_TEXTS = 4  # look, inventory, reply, last command
NUM_SUBGRAPHS = 4
Split = Literal["relations", "history", "places", "linked"]


@dataclasses.dataclass(frozen=True)
class AgentSpec:
    """The sizes that a game and a run fix for any agent. Most are `ModelConfig`'s."""

    slots: tuple[int, ...]
    """How many words each template takes."""
    num_words: int
    num_pieces: int
    num_relations: int
    """Padding included."""
    text_encoder: str | None = None
    embedding_size: int = 100
    hidden_size: int = 100
    node_size: int = 32
    graph_size: int = 50
    heads: int = 2
    graph_dropout: float = 0.0
    mask_dropout: float = 0.1
    grounded: bool = True
    memory: str = "none"
    distant_facts: bool = True
    roles: int = 16
    rounds: int = 0


def sized(spec: AgentSpec, settings: object) -> AgentSpec:
    """A game's `spec`, with the sizes of a `ModelConfig`."""
    sizes = {name: value for name, value in vars(settings).items() if name in vars(spec)}
    sizes["rounds"] = sizes["rounds"] or 0
    if sizes["graph_dropout"] is None:
        sizes["graph_dropout"] = 0.0 if sizes["grounded"] and sizes["distant_facts"] else 0.2
    return dataclasses.replace(spec, **sizes)


@dataclasses.dataclass(frozen=True)
class Needs:
    """What an agent must be given, and how it learns. What it does not ask for is left empty."""

    graph: bool = True
    subgraphs: Split | None = "relations"
    """The paper's four, by relation; SHA-KG's (links, this room, the inventory and all history);
    or by place (what is carried, what is here, the ways from here, and all that is elsewhere)."""
    valid_actions: bool = False
    learning: Literal["a2c", "q", "imitation"] = "a2c"
    """An agent that imitates is taught by the explorer's search."""
    text: bool = True
    """Whether it reads the tokens, which it is given in any case."""

    @property
    def any_graph(self) -> bool:
        return self.graph or self.subgraphs is not None


class Nodes(struct.PyTreeNode):
    pieces: Array  # [N, P] sub-word ids of each node's name; 0 is padding
    words: Array  # [N, P'] ids of the words that name it in a command; -1 is padding
    scales: Array | None = None  # [N] multiply the nodes' vectors, for gradient times input
    subgraph: Array | None = None  # [N] in sub-graphs, which of the four it is in; 4 is padding


class Inputs(struct.PyTreeNode):
    """An edge holds its relation's id and runs from subject to object. Id 0 marks it as padding.

    A node counts only while a real edge touches it, so setting an edge to 0 deletes a triple.
    """

    tokens: Array  # [K] the four texts end to end, then zeros
    lengths: Array  # [4]
    score: Array  # []
    graph: jraph.GraphsTuple  # node 0 is the player
    is_first: Array  # [] whether an episode begins here
    valid_actions: Array | None = None  # [M, 3] at least one command, then rows of -1
    repeats: Array | None = None  # [] for imitation: earlier steps with this room, score, command
    subgraphs: jraph.GraphsTuple = None  # an agent cuts them from `graph`, as its `Needs` say


class Pointing(struct.PyTreeNode):
    """For a decoder that points at nodes."""

    graph: jraph.GraphsTuple
    nodes: Array  # [N, C]
    is_real: Array  # [N]
    affordances: Array  # [N, A] the attention on each node, shared among the templates


class Belief(struct.PyTreeNode):
    """What the decoder chooses a command from."""

    state: Array  # [hidden_size]
    word_mask: Array  # [V] True for the words that may fill a template
    value: Array  # []
    word_attention: Array | None = None  # [V] on the nodes whose names have each word
    valid_actions: Array | None = None  # [M, 3] as in the inputs
    template_attention: Array | None = None  # [A] on the nodes, shared by their affordances
    mask_dropout: float = struct.field(pytree_node=False, default=0.0)
    """The chance that a word outside the mask is let in, where no mask was drawn."""
    pointing: Any = None  # a `Pointing`


class Trace(struct.PyTreeNode):
    """A field is None where the agent has no such attention."""

    token_attention: Any = None  # [K, C] equation 1, or [K, H]; each column sums to 1
    node_attention: Any = None  # [N, C] equation 4 within each sub-graph
    subgraph_attention: Any = None  # [4, C] equation 4 across the sub-graphs
    edge_attention: Any = None  # [2, E, H] of the sub-graphs' GAT: by the subject, by the object
    graph_edge_attention: Any = None  # [2, E', H] the same for the whole graph
    affordances: Array | None = None  # [N, A] each node's distribution over the templates
    read_weights: Array | None = None  # [R, cells] of a memory over game steps
    write_weights: Array | None = None  # [cells]
    subgraphs: jraph.GraphsTuple = None  # that the attention is over
