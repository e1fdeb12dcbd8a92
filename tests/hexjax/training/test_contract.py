"""Our agents keep the contract, and each kind of faulty part is named."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from hexjax import UserError, check_agent
from hexjax.models import (
    BagTextEncoder,
    CommandDecoder,
    FlatAgent,
    GroundedAgent,
    drrn,
    graph_encoder,
    hex_rl,
    lstm_a2c,
    text_encoder,
)
from hexjax.training.parts import AGENTS


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "hex-rl")) for name in AGENTS]
)
@pytest.mark.slow
def test_our_agents_keep_it(name):
    assert check_agent(AGENTS[name]) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["drrn", "hex-rl"])
def test_they_keep_it_with_bags(name):
    def with_bags(spec):
        agent = AGENTS[name](dataclasses.replace(spec, text_encoder="bags"))
        assert isinstance(agent.text_encoder, BagTextEncoder)
        return agent

    assert check_agent(with_bags) is None


class Counter(nn.Module):
    """A text encoder that counts steps, and does so wrongly in the way that `fault` says."""

    fault: str = ""

    @nn.nowrap
    def initial_carry(self, batch_size):
        return jnp.zeros(batch_size)

    def __call__(self, carry, tokens, lengths, is_first):
        counts = []
        for first in is_first:
            carry = 1 + (carry if self.fault == "reset" else jnp.where(first, 0, carry))
            counts.append(carry)
        vectors = jnp.stack(counts)[..., None, None] + jnp.sin(tokens)[..., None]
        vectors += {
            "environment": jnp.sin(tokens.sum()),
            "padding": jnp.sin(tokens.shape[-1]),
            "two steps": jnp.sin(tokens.sum(axis=(0, 2)))[:, None, None],
        }.get(self.fault, 0)
        return (carry[None] if self.fault == "shape" else carry), vectors


@pytest.mark.parametrize("fault", ["shape", "environment", "padding", "reset", "two steps"])
@pytest.mark.slow
def test_a_faulty_encoder(fault):
    with pytest.raises(UserError, match=fault):
        check_agent(lambda spec: lstm_a2c(spec).clone(text_encoder=Counter(fault)))


@pytest.mark.slow
def test_a_layer_that_fails_on_an_empty_graph():
    class Averaging(nn.Module):
        def __call__(self, graph, key=None):
            return graph.nodes / (graph.edges > 0).sum(), None

    def fragile(spec):
        graph = graph_encoder(spec).clone(layer=Averaging())
        return lstm_a2c(spec).clone(text_encoder=Counter(), graph_encoder=graph)

    with pytest.raises(UserError, match="not finite"):
        check_agent(fragile)


@pytest.mark.slow
def test_faulty_attention_and_decoder():
    class Unmasked(nn.Module):
        def __call__(self, graph, tokens, is_real):
            return graph, jnp.ones_like(tokens) / len(tokens)

    class Flattering(CommandDecoder):
        def score(self, belief, commands):
            return super().score(belief, jnp.maximum(commands, 0)) / 2

    def careless(spec):
        parts = {"text_attention": Unmasked(), "decoder": Flattering(spec.slots, spec.num_words, 8)}
        return hex_rl(spec).clone(text_encoder=Counter(), **parts)

    with pytest.raises(UserError, match=r"token attention.*likeliest.*padding.*A2C"):
        check_agent(careless)


@pytest.mark.slow
def test_a_grounded_agent_may_not_read_the_text():
    class Leaking(GroundedAgent):
        def believe(self, inputs, tokens, key):
            belief, trace = super().believe(inputs, tokens, key)
            return belief.replace(state=belief.state + tokens[0, 0]), trace

    def leaking(spec):
        parts = vars(hex_rl(spec))
        return Leaking(
            **{name: parts[name] for name in parts.keys() & Leaking.__dataclass_fields__}
        )

    with pytest.raises(UserError, match=r"contract: .*it is grounded[^;]*$"):
        check_agent(leaking)


@pytest.mark.slow
def test_the_pointing_network_keeps_it():
    assert check_agent(lambda spec: hex_rl(dataclasses.replace(spec, rounds=2))) is None


def test_it_checks_in_full_float32():
    seen = set()

    class Watched(Counter):
        def __call__(self, *given):
            seen.add(jax.config.jax_default_matmul_precision)
            if "float32" in seen:
                raise ZeroDivisionError  # the rest of the check is slow
            return super().__call__(*given)

    with pytest.raises(UserError, match="ZeroDivisionError"):
        check_agent(lambda spec: lstm_a2c(spec).clone(text_encoder=Watched()))
    assert "float32" in seen


def test_an_exception_is_a_fault_with_its_cause():
    with pytest.raises(UserError, match="it raises") as caught:
        check_agent(lambda spec: lstm_a2c(spec).clone(graph_encoder=nn.Dense(3)))
    assert isinstance(caught.value.__cause__, TypeError)


def test_q_learning_refuses_a_memory():
    with pytest.raises(UserError, match="Forgetful"):
        check_agent(lambda spec: FlatAgent(text_encoder(spec), drrn(spec).decoder))
