"""Between Hugging Face's named weights and our modules' parameters, both ways."""

import re
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from hexjax.language.families import Family
from hexjax.language.transformer import GPT2, Architecture, Encoder, Params, SpanModel
from runjax import UserError, hub

Module = Encoder | SpanModel | GPT2
Weights = dict[str, np.ndarray]
_Path = tuple[str, ...]  # of a parameter
SPAN_HEAD = "qa_outputs"
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


def read_weights(model: str, family: Family) -> Weights:
    """By their names without the family's prefix, and without those that no task here uses."""

    def bare(name: str) -> str:
        owner, _, leaf = name.removeprefix(family.prefix).rpartition(".")
        return f"{owner}.{_OLD_NAMES.get(leaf, leaf)}"

    stored = hub.read_weights(model, lambda name: not re.fullmatch(family.unused, bare(name)))
    found = {bare(name): array for name, array in stored.items()}
    # GPT-2's head is its word embeddings, and a file may hold either or both.
    head = found.get("lm_head.weight")
    if head is not None and np.array_equal(head, found.setdefault("wte.weight", head)):
        del found["lm_head.weight"]
    return found


def to_params(
    model: str, weights: Mapping[str, np.ndarray], family: Family, module: Module
) -> Params:
    """The parameters of `module`. A missing, unexpected or misshapen weight is an error."""
    inputs = [np.zeros(1, np.int32)] * (1 if isinstance(module, GPT2) else 2)
    abstract = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs))
    left, params = dict(weights), {}

    def take(name: str, path: _Path, shape: tuple[int, ...]) -> np.ndarray:
        if name not in left:
            raise UserError(f"{model} lacks weight {name}; give a whole, plain model")
        if (array := _transposed(family, path, left.pop(name))).shape != shape:
            raise UserError(f"{name} of {model} does not fit its config.json; mend that")
        return array

    for path, leaf in traverse_util.flatten_dict(abstract).items():
        *lead, last = leaf.shape[_is_stacked(module.architecture, path) :]
        layers = [
            np.concatenate([take(name, path, (*lead, last // len(parts))) for name in parts], -1)
            for parts in _names(family, module.architecture, path)
        ]
        params[path] = jnp.asarray(np.reshape(layers, leaf.shape), jnp.float32)
    if left:
        odd = min(left) + f" and {len(left) - 1} more" * (len(left) > 1)
        raise UserError(f"{model} has the unknown weight {odd}; give a whole, plain model")
    return traverse_util.unflatten_dict(params)


def to_weights(params: Params, family: Family, sizes: Architecture) -> Weights:
    """As transformers would store them."""
    weights = {}
    for path, array in traverse_util.flatten_dict(jax.device_get(params)).items():
        layers = array if _is_stacked(sizes, path) else [array]
        for parts, layer in zip(_names(family, sizes, path), layers, strict=True):
            for name, part in zip(parts, np.split(layer, len(parts), axis=-1), strict=True):
                prefix = "" if name.startswith(SPAN_HEAD) else family.prefix
                weights[prefix + name] = np.ascontiguousarray(_transposed(family, path, part))
    return weights


def _is_stacked(sizes: Architecture, path: _Path) -> bool:
    return "layers" in path and not sizes.shares_layers


def _names(family: Family, sizes: Architecture, path: _Path) -> list[list[str]]:
    """For each layer of a parameter, the stored weights that lie side by side in it."""
    owner, leaf = path[-2], "bias" if path[-1] == "bias" else "weight"
    if "layers" not in path:
        return [[f"{SPAN_HEAD if owner == 'spans' else family.body[owner]}.{leaf}"]]
    return [
        [f"{family.layer.format(layer)}.{part}.{leaf}" for part in family.block[owner].split()]
        for layer in range(sizes.layers if _is_stacked(sizes, path) else 1)
    ]


def _transposed(family: Family, path: _Path, array: np.ndarray) -> np.ndarray:
    return array.T if family.transposes and path[-1] == "kernel" else array
