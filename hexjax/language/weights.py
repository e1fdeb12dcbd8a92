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
SPAN_HEAD = "qa_outputs"
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


def read_weights(model: str, family: Family) -> Weights:
    """By their names without the family's prefix, and without those that no task here uses."""
    found = {}
    for file in sorted(set(hub.weight_files(model).values())):
        with hub.open_weights(hub.model_file(model, file)) as stored:
            for name in stored.keys():  # noqa: SIM118  (it is no dictionary)
                owner, _, leaf = name.removeprefix(family.prefix).rpartition(".")
                if not re.fullmatch(family.unused, f"{owner}.{leaf}"):
                    found[f"{owner}.{_OLD_NAMES.get(leaf, leaf)}"] = stored.get_tensor(name)
    # GPT-2's head is its word embeddings, and a file may hold either or both.
    head = found.get("lm_head.weight")
    if head is not None and np.array_equal(head, found.setdefault("wte.weight", head)):
        del found["lm_head.weight"]
    return found


def to_params(
    model: str, weights: Mapping[str, np.ndarray], family: Family, module: Module
) -> Params:
    """The parameters of `module`. A missing, unexpected or misshapen weight is an error."""
    shapes = _shapes(module)
    names = {path: _names(family, module.architecture, path) for path in shapes}
    wanted = {name for layers in names.values() for parts in layers for name in parts}
    for fault, odd in (
        ("lacks", wanted - set(weights)),
        ("has the unknown", set(weights) - wanted),
    ):
        if odd:
            more = f" and {len(odd) - 1} more" if len(odd) > 1 else ""
            raise UserError(f"{model} {fault} weight {min(odd)}{more}; give a whole, plain model")
    params = {}
    for path, shape in shapes.items():
        is_stacked = _is_stacked(module.architecture, path)
        *lead, last = shape[is_stacked:]
        layers = []
        for parts in names[path]:
            arrays = [_transposed(family, path, weights[name]) for name in parts]
            for name, array in zip(parts, arrays, strict=True):
                if array.shape != (*lead, last // len(parts)):
                    raise UserError(f"{name} of {model} does not fit its config.json; mend that")
            layers.append(np.concatenate(arrays, axis=-1))
        params[path] = jnp.asarray(np.stack(layers) if is_stacked else layers[0], jnp.float32)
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


def _shapes(module: Module) -> dict[tuple[str, ...], tuple[int, ...]]:
    inputs = [np.zeros(1, np.int32)] * (1 if isinstance(module, GPT2) else 2)
    abstract = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs))
    return {path: leaf.shape for path, leaf in traverse_util.flatten_dict(abstract).items()}


def _is_stacked(sizes: Architecture, path: tuple[str, ...]) -> bool:
    return "layers" in path and not sizes.shares_layers


def _names(family: Family, sizes: Architecture, path: tuple[str, ...]) -> list[list[str]]:
    """For each layer of a parameter, the stored weights that lie side by side in it."""
    owner, leaf = path[-2], "bias" if path[-1] == "bias" else "weight"
    if "layers" not in path:
        return [[f"{SPAN_HEAD if owner == 'spans' else family.body[owner]}.{leaf}"]]
    return [
        [f"{family.layer.format(layer)}.{part}.{leaf}" for part in family.block[owner].split()]
        for layer in range(sizes.layers if _is_stacked(sizes, path) else 1)
    ]


def _transposed(family: Family, path: tuple[str, ...], array: np.ndarray) -> np.ndarray:
    return array.T if family.transposes and path[-1] == "kernel" else array
