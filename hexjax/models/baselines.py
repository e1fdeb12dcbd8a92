"""The six agents that the paper compares with HEX-RL. docs/papers.md has their departures."""

import dataclasses

from hexjax.models.agent import HexAgent, command_decoder, graph_encoder, hex_rl, text_encoder
from hexjax.models.convolution import RelationalConvolution
from hexjax.models.flat import FlatAgent
from hexjax.models.structures import AgentSpec
from hexjax.models.text import ForgetfulTextEncoder
from hexjax.models.values import ActionValues, TemplateValues, ValueDecoder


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
    return hex_rl(dataclasses.replace(spec, grounded=False)).clone(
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
