"""Our ports against transformers' PyTorch models, on a padded batch with real weights.

python experiments/parity.py needs PyTorch. Its file keeps a few of PyTorch's numbers for each
token, so that the tests can check the ports without it.
"""

import tempfile
from pathlib import Path

import jax
import numpy as np
import torch
import transformers
from recording import record

from hexjax.language import GPT2, Encoder, SpanModel, load_pretrained

MODELS = (
    "albert/albert-base-v2",
    "deepset/tinyroberta-squad2",
    "distilbert/distilbert-base-cased-distilled-squad",
    "distilbert/distilgpt2",
    "sentence-transformers/all-MiniLM-L6-v2",  # a BERT
)
QUESTIONS = ["Where am I?", "What is here?"]
PASSAGES = ["Nave. An oak door leads north, and a storm lamp hangs by it.", "A key."]
TWINS = {
    Encoder: transformers.AutoModel,
    SpanModel: transformers.AutoModelForQuestionAnswering,
    GPT2: transformers.AutoModelForCausalLM,
}


def pytorch_outputs(source: str, kind: type, batch: dict[str, np.ndarray]) -> np.ndarray:
    """[B, T, F]: hidden states, the two span logits or the next token's logits."""
    with torch.no_grad():
        twin = TWINS[kind].from_pretrained(source).eval()
        outputs = twin(**{name: torch.tensor(array) for name, array in batch.items()})
    return np.stack(outputs[:2], axis=-1) if kind is SpanModel else outputs[0].numpy()


def compare(name: str) -> dict:
    model = load_pretrained(name)
    kind, tokenizer = type(model.module), model.tokenizer
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batch = dict(tokenizer(QUESTIONS, PASSAGES, padding=True, return_tensors="np"))
    ids, mask = batch["input_ids"], batch["attention_mask"] > 0
    inputs = (ids,) if kind is GPT2 else (ids, mask, batch.get("token_type_ids"))
    ours = np.asarray(jax.jit(model.module.apply)(model.params, *inputs))
    ours = ours.swapaxes(1, 2) if kind is SpanModel else ours
    theirs = pytorch_outputs(name, kind, batch)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        reopened = pytorch_outputs(f"{folder}/model", kind, batch)
    return {
        "largest_difference": float(np.abs(ours - theirs)[mask].max()),
        "after_our_saving": float(np.abs(reopened - theirs)[mask].max()),
        "pytorch": " ".join(f"{value:.5f}" for value in theirs[mask][:, :2].ravel()),
    }


if __name__ == "__main__":
    models = {name: compare(name) for name in MODELS}
    record("parity", questions=QUESTIONS, passages=PASSAGES, torch=torch.__version__, models=models)
