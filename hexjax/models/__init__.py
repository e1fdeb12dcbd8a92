"""HEX-RL's networks as Linen modules. They see arrays only, and return their attention.

Axes: T game steps, B environments, K tokens, N nodes, E edges, H attention heads, C channels,
A templates, V dictionary words.
"""

from hexjax.models.agent import HexAgent, hex_rl
from hexjax.models.attention import HierarchicalAttention, TextAttention
from hexjax.models.decoder import CommandDecoder, Distributions
from hexjax.models.graph_attention import GraphAttention, GraphEncoder
from hexjax.models.structures import AgentSpec, Belief, Inputs, Nodes, Trace
from hexjax.models.text import CarriedTextEncoder, DistinctTextEncoder

__all__ = [
    "AgentSpec",
    "Belief",
    "CarriedTextEncoder",
    "CommandDecoder",
    "DistinctTextEncoder",
    "Distributions",
    "GraphAttention",
    "GraphEncoder",
    "HexAgent",
    "HierarchicalAttention",
    "Inputs",
    "Nodes",
    "TextAttention",
    "Trace",
    "hex_rl",
]
