"""The agents and their parts, as Linen modules. They see arrays only, and return their attention.

Axes: T game steps, B environments, K tokens, N nodes, E edges, H attention heads, C channels,
A templates, V dictionary words, M listed commands, Q heads of Q-values.
"""

from hexjax.models.agent import HexAgent
from hexjax.models.attention import DotProductAttention, HierarchicalAttention, TextAttention
from hexjax.models.base import Agent
from hexjax.models.convolution import RelationalConvolution
from hexjax.models.decoder import CommandDecoder, Distributions
from hexjax.models.explorer import ExplorerAgent, explorer
from hexjax.models.flat import FlatAgent
from hexjax.models.graph_attention import GraphAttention, GraphEncoder
from hexjax.models.grounded import GroundedAgent
from hexjax.models.messages import MessagePassing
from hexjax.models.pointer import PointerDecoder
from hexjax.models.recipes import (
    command_decoder,
    drrn,
    graph_encoder,
    hex_rl,
    kg_a2c,
    lstm_a2c,
    qbert,
    sha_kg,
    tdqn,
    text_encoder,
)
from hexjax.models.structures import AgentSpec, Belief, Inputs, Needs, Nodes, Trace
from hexjax.models.text import (
    BagTextEncoder,
    CarriedTextEncoder,
    DistinctTextEncoder,
    EmbeddingTextEncoder,
    ForgetfulTextEncoder,
)
from hexjax.models.values import ActionValues, QValues, TemplateValues, ValueDecoder

__all__ = [
    "ActionValues",
    "Agent",
    "AgentSpec",
    "BagTextEncoder",
    "Belief",
    "CarriedTextEncoder",
    "CommandDecoder",
    "DistinctTextEncoder",
    "Distributions",
    "DotProductAttention",
    "EmbeddingTextEncoder",
    "ExplorerAgent",
    "FlatAgent",
    "ForgetfulTextEncoder",
    "GraphAttention",
    "GraphEncoder",
    "GroundedAgent",
    "HexAgent",
    "HierarchicalAttention",
    "Inputs",
    "MessagePassing",
    "Needs",
    "Nodes",
    "PointerDecoder",
    "QValues",
    "RelationalConvolution",
    "TemplateValues",
    "TextAttention",
    "Trace",
    "ValueDecoder",
    "command_decoder",
    "drrn",
    "explorer",
    "graph_encoder",
    "hex_rl",
    "kg_a2c",
    "lstm_a2c",
    "qbert",
    "sha_kg",
    "tdqn",
    "text_encoder",
]
