"""HEX-RL and the six agents that the paper compares it with, each put together from the parts.

docs/papers.md has their departures.
"""

import flax.linen as nn

from hexjax.models.agent import HexAgent
from hexjax.models.attention import (
    DotProductAttention,
    HierarchicalAttention,
    TextAttention,
    side_by_side,
    summed,
)
from hexjax.models.convolution import RelationalConvolution
from hexjax.models.decoder import CommandDecoder
from hexjax.models.flat import FlatAgent
from hexjax.models.graph_attention import GraphEncoder
from hexjax.models.grounded import GroundedAgent
from hexjax.models.messages import MessagePassing
from hexjax.models.pointer import PointerDecoder
from hexjax.models.structures import AgentSpec
from hexjax.models.text import (
    BagTextEncoder,
    CarriedTextEncoder,
    DistinctTextEncoder,
    EmbeddingTextEncoder,
    ForgetfulTextEncoder,
)
from hexjax.models.values import ActionValues, TemplateValues, ValueDecoder


def text_encoder(spec: AgentSpec) -> nn.Module:
    """The encoder that the run's settings name, in their sizes."""
    if spec.text_encoder == "bags":
        return BagTextEncoder(spec.num_pieces, spec.graph_size)
    kind = CarriedTextEncoder if spec.text_encoder == "carried" else DistinctTextEncoder
    return kind(spec.num_pieces, spec.embedding_size, spec.hidden_size, spec.graph_size)


def graph_encoder(spec: AgentSpec) -> GraphEncoder:
    sizes = (spec.num_pieces, spec.num_relations, spec.node_size, spec.graph_size, spec.heads)
    return GraphEncoder(*sizes, spec.graph_dropout)


def command_decoder(spec: AgentSpec) -> CommandDecoder:
    return CommandDecoder(spec.slots, spec.num_words, spec.hidden_size)


def hex_rl(spec: AgentSpec) -> HexAgent:
    """HEX-RL, grounded or as in the paper. A variant is `hex_rl(spec).clone(...)`."""
    if not spec.grounded:
        return _papers(spec)
    return _pointing(spec) if spec.rounds and spec.distant_facts else _grounded(spec)


def _papers(spec: AgentSpec) -> HexAgent:
    return HexAgent(
        text_encoder=text_encoder(spec),
        graph_encoder=graph_encoder(spec),
        subgraph_encoder=None,
        text_attention=TextAttention(),
        graph_attention=HierarchicalAttention(),
        decoder=command_decoder(spec),
        hidden_size=spec.hidden_size,
        mask_dropout=spec.mask_dropout,
    )


def _grounded(spec: AgentSpec) -> GroundedAgent:
    # The text only steers the attention, which needs no GRU.
    embeddings = EmbeddingTextEncoder(spec.num_pieces, spec.graph_size)
    return GroundedAgent(
        text_encoder=text_encoder(spec) if spec.text_encoder else embeddings,
        graph_encoder=graph_encoder(spec),
        subgraph_encoder=None,
        text_attention=TextAttention(True) if spec.text_encoder else DotProductAttention(),
        graph_attention=HierarchicalAttention(True, 5.0 if spec.distant_facts else 1.0),
        decoder=command_decoder(spec),
        hidden_size=spec.hidden_size,
        mask_dropout=spec.mask_dropout,
        subgraphs="places" if spec.distant_facts else "relations",
        read=side_by_side if spec.distant_facts else summed,
        num_templates=len(spec.slots),
        roles=spec.roles,
    )


def _pointing(spec: AgentSpec) -> GroundedAgent:
    layer = MessagePassing(spec.rounds, spec.num_relations)
    return _grounded(spec).clone(
        graph_encoder=graph_encoder(spec).clone(layer=layer, output_size=None),
        text_attention=None,
        graph_attention=HierarchicalAttention(channels=1),
        decoder=PointerDecoder(spec.slots, spec.num_words, spec.node_size, spec.num_relations),
        subgraphs="linked",
        mask_dropout=0.0,
        roles=0,
        log_values=True,
    )


def lstm_a2c(spec: AgentSpec) -> FlatAgent:
    """Text alone, and any word of the dictionary."""
    return FlatAgent(text_encoder(spec), command_decoder(spec), hidden_size=spec.hidden_size)


def kg_a2c(spec: AgentSpec) -> FlatAgent:
    """KG-A2C (Ammanabrolu and Hausknecht, 2020): one GAT beside the text, and the graph mask."""
    graph = graph_encoder(spec).clone(labelled=False)
    return lstm_a2c(spec).clone(graph_encoder=graph, mask_dropout=spec.mask_dropout)


def qbert(spec: AgentSpec) -> FlatAgent:
    """Q*BERT (Ammanabrolu et al., 2020): KG-A2C with a relational GCN."""
    layer = RelationalConvolution(spec.node_size, spec.num_relations, spec.graph_dropout)
    return kg_a2c(spec).clone(graph_encoder=graph_encoder(spec).clone(layer=layer))


def sha_kg(spec: AgentSpec) -> HexAgent:
    """SHA-KG (Xu et al., 2020): both attention stages, over unlabelled sub-graphs of its own."""
    return _papers(spec).clone(
        graph_encoder=graph_encoder(spec).clone(labelled=False),
        subgraphs="history",
    )


def drrn(spec: AgentSpec) -> FlatAgent:
    """DRRN (He et al., 2016): a Q-value for each valid action."""
    recurrent = spec.text_encoder != "bags"
    return _q_agent(spec, ActionValues(spec.slots, spec.num_words, spec.hidden_size, recurrent))


def tdqn(spec: AgentSpec) -> FlatAgent:
    """TDQN (Hausknecht et al., 2020): Q-values for templates and for words."""
    return _q_agent(spec, TemplateValues(spec.slots, spec.num_words))


def _q_agent(spec: AgentSpec, decoder: ValueDecoder) -> FlatAgent:
    sizes = spec.num_pieces, spec.embedding_size, spec.hidden_size, spec.graph_size
    texts = text_encoder(spec) if spec.text_encoder == "bags" else ForgetfulTextEncoder(*sizes)
    return FlatAgent(texts, decoder, hidden_size=spec.hidden_size)
