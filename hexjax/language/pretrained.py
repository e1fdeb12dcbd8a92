"""Loading and saving models in Hugging Face's layout, with no PyTorch."""

import copy
import dataclasses
import json
import zlib
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hexjax.language.families import FAMILIES, SUPPORTED_OPTIONS, Family
from hexjax.language.transformer import ACTIVATIONS, GPT2, Architecture, Encoder, Params, SpanModel
from hexjax.language.weights import SPAN_HEAD, Module, read_weights, to_params, to_weights
from runjax import UserError, hub
from runjax.files import expanded, read_text, replacing_folder, write_json
from runjax.hub import Tokenizer
from runjax.settings import require_at_least

MODEL_FOLDER = "model"  # within a run of `hexjax finetune`
TUNING = "hexmem"  # our key in config.json
SEGMENTS = "token_type_ids"
CALM_MARKS = {"cls_token": "[CLS]", "sep_token": "[SEP]"}
_CALM_VOCABULARY = 50_259
_CALM_TOKENIZER = "openai-community/gpt2"


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained:
    """Run it by `module.apply(params, ...)`."""

    name: str
    module: Module
    params: Params = dataclasses.field(repr=False)
    tokenizer: Tokenizer = dataclasses.field(repr=False)
    config: dict[str, Any] = dataclasses.field(repr=False)
    """Its config.json."""
    revision: str | None = None
    """The commit on the hub that it was loaded from."""

    @property
    def games(self) -> tuple[str, ...]:
        """The games that `hexjax finetune` has shown it."""
        return tuple(self.config.get(TUNING, {}).get("games", ()))

    @property
    def max_length(self) -> int:
        return self.module.architecture.positions - self.module.architecture.first_position

    def checksum(self) -> str:
        """Of the parameters."""
        total = 0
        for leaf in jax.tree.leaves(self.params):
            total = zlib.crc32(np.asarray(leaf).data, total)
        return f"{total:08x}"

    def require_unseen(self, game: str) -> None:
        """Refuses a game whose walkthrough or transcript the model was tuned on."""
        if game in self.games:
            raise UserError(f"{self.name} was tuned on {game}; use a model tuned on other games")

    def save(self, folder: str | Path) -> None:
        """Writes a new folder that `load_pretrained` and transformers both open."""
        from safetensors.numpy import save_file

        folder, family = expanded(folder), FAMILIES[self.config["model_type"]]
        if folder.exists():
            raise UserError(f"{folder} exists; give a new folder for the model")
        draft = folder.with_name(f".{folder.name}.unfinished")
        weights = to_weights(self.params, family, self.module.architecture)
        with replacing_folder(folder, draft):
            save_file(weights, draft / "model.safetensors", metadata={"format": "pt"})
            self.tokenizer.save_pretrained(draft)
            write_json(draft / "config.json", self.config)


def load_pretrained(
    model: str | Path, *, revision: str | None = None, segments: bool = True
) -> Pretrained:
    """A `GPT2`, a `SpanModel` or, where the weights have no such head, an `Encoder`.

    Args:
        model: a name on the hub, a model's folder, or the --out folder of `hexjax finetune`.
        revision: a branch or commit on the hub. A folder has none.
        segments: have the tokeniser give `token_type_ids`, unless the model was tuned without.
    """
    name, folder = str(model), expanded(model)
    source = str(folder / MODEL_FOLDER) if (folder / MODEL_FOLDER).is_dir() else name
    source, revision = hub.pinned(source, revision)
    config, family, sizes = _read_config(source)
    weights = read_weights(source, family)
    kind = SpanModel if f"{SPAN_HEAD}.weight" in weights else Encoder
    module: Module = GPT2(sizes) if config["model_type"] == "gpt2" else kind(sizes)
    params = to_params(name, weights, family, module)
    tokenizer = _tokenizer(source, module)
    knows_segments = TUNING not in config or config[TUNING].get("segments")
    if segments and knows_segments and sizes.segments > 1:  # ALBERT's gives them only when asked
        tokenizer.model_input_names = ["input_ids", SEGMENTS, "attention_mask"]
    return Pretrained(name, module, params, tokenizer, config, revision)


def checked(model: Pretrained, outputs: jax.Array) -> np.ndarray:
    """A model's log-probabilities, on the host."""
    if np.isnan(fetched := np.asarray(outputs)).any():
        raise UserError(f"{model.name} gives numbers that are not finite; use another")
    return fetched


def with_span_head(model: Pretrained, seed: int) -> Pretrained:
    """An encoder with a random head for SQuAD, unless it has one."""
    if isinstance(model.module, GPT2):
        raise UserError(f"{model.name} cannot find answers; give an encoder such as ALBERT")
    if isinstance(model.module, SpanModel):
        return model
    sizes = model.module.architecture
    kernel = 0.02 * jax.random.normal(jax.random.key(seed), (sizes.width, 2))
    params = {"encoder": model.params["params"], "spans": {"kernel": kernel, "bias": jnp.zeros(2)}}
    config = model.config | {"architectures": [FAMILIES[model.config["model_type"]].tuned_class]}
    return dataclasses.replace(
        model, module=SpanModel(sizes), params={"params": params}, config=config
    )


def with_calm_marks(model: Pretrained) -> Pretrained:
    """A GPT-2 that knows [CLS] and [SEP]. New marks begin as the end of a text and of a line."""
    if not isinstance(model.module, GPT2):
        raise UserError(f"{model.name} cannot write commands; give a GPT-2")
    if model.tokenizer.sep_token:
        return model
    tokenizer = copy.deepcopy(model.tokenizer)
    words = model.params["params"]["words"]["embedding"][: len(tokenizer)]
    alike = np.array([tokenizer.eos_token_id, tokenizer.encode("\n")[-1]])
    tokenizer.add_special_tokens(CALM_MARKS)
    words = jnp.concatenate([words, words[alike]])
    module = GPT2(dataclasses.replace(model.module.architecture, vocabulary=len(words)))
    params = {"params": {**model.params["params"], "words": {"embedding": words}}}
    config = model.config | {"vocab_size": len(words)}
    return Pretrained(model.name, module, params, tokenizer, config, model.revision)


def _read_config(model: str) -> tuple[dict[str, Any], Family, Architecture]:
    file = hub.model_file(model, "config.json")
    try:
        config = json.loads(read_text(file, "model configuration", 2**24))
        family = FAMILIES.get(config.get("model_type"))
    except (json.JSONDecodeError, AttributeError, TypeError):
        raise UserError(f"{file} is damaged; download or copy it again") from None
    if "format_version" in config and "model_type" not in config:
        raise UserError(f"{model} holds no tuned model yet; let `hexjax finetune` finish in it")
    if family is None:
        raise UserError(
            f"{model} has the architecture {config.get('model_type')!r}; "
            f"use one of {', '.join(FAMILIES)}"
        )
    try:
        sizes = family.architecture(hub.import_transformers().AutoConfig.for_model(**config))
        require_at_least(sizes, 1, "vocabulary", "positions", "width", "inner_width", "layers")
        if sizes.heads < 1 or sizes.width % sizes.heads:
            raise ValueError(f"{sizes.heads} heads cannot share a width of {sizes.width}")
        _check_tuning(**config.get(TUNING, {}))
    except Exception as error:  # transformers checks the fields, with errors of its own
        raise UserError(f"cannot use {file}: {str(error)[:200]}") from None
    odd = [name for name, value in SUPPORTED_OPTIONS.items() if config.get(name, value) != value]
    if odd or sizes.activation not in ACTIVATIONS:
        option = f"{odd[0]} = {config[odd[0]]!r}" if odd else sizes.activation
        raise UserError(f"{model} uses {option}, which is not ported; give another model")
    return config, family, sizes


def _check_tuning(games: Any = (), max_length: Any = 0, **_: Any) -> None:
    are_names = isinstance(games, list | tuple) and all(isinstance(game, str) for game in games)
    if not (are_names and isinstance(max_length, int)):
        raise ValueError(f"its entry {TUNING!r} is damaged")


def _tokenizer(model: str, module: Module) -> Tokenizer:
    vocabulary = module.architecture.vocabulary
    is_calm = isinstance(module, GPT2) and vocabulary == _CALM_VOCABULARY
    # CALM's folder holds no tokeniser: its code adds the marks to GPT-2's.
    is_bare = expanded(model).is_dir() and not any(
        (expanded(model) / name).exists() for name in ("tokenizer.json", "vocab.json")
    )
    tokenizer = hub.load_tokenizer(_CALM_TOKENIZER if is_calm and is_bare else model)
    if is_calm:
        tokenizer.add_special_tokens(CALM_MARKS)
    if len(tokenizer) > vocabulary:
        raise UserError(f"the tokeniser of {model} does not fit its embeddings; give its own")
    return tokenizer
