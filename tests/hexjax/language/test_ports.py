"""Loading and saving the transformers, and their outputs against PyTorch's."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from hexjax.language import GPT2, ActionModel, Reader, SpanModel, load_pretrained
from hexjax.language.reader import windows
from runjax import UserError

PARITY = json.loads((Path(__file__).parents[3] / "experiments/results/parity.json").read_text())
KEY = "bert.encoder.layer.1.attention.self.key.weight"


@pytest.mark.parametrize("name", PARITY["models"])
def test_real_weights_give_pytorchs_outputs_on_a_padded_batch(from_hub, name):
    model = from_hub(name)
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    batch = model.tokenizer(
        PARITY["questions"], PARITY["passages"], padding=True, return_tensors="np"
    )
    ids, mask = batch["input_ids"], batch["attention_mask"] > 0
    inputs = [ids] if isinstance(model.module, GPT2) else [ids, mask, batch.get("token_type_ids")]
    ours = np.asarray(jax.jit(model.module.apply)(model.params, *inputs))
    ours = ours.swapaxes(1, 2) if isinstance(model.module, SpanModel) else ours
    assert not mask.all()
    expected = np.array(PARITY["models"][name]["pytorch"].split(), float)
    np.testing.assert_allclose(ours[mask][:, :2].ravel(), expected, atol=1e-3, rtol=0)


@pytest.fixture
def edited(tiny_models, tmp_path):
    """A copy of a tiny model, after changes to its weights and its configuration."""

    def edit(name, change=lambda weights: None, **settings):
        folder = shutil.copytree(tiny_models / name, tmp_path / name)
        weights = load_file(folder / "model.safetensors")
        change(weights)
        save_file(weights, folder / "model.safetensors")
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | settings))
        return folder

    return edit


@pytest.mark.parametrize(
    ("change", "settings", "complaint"),
    [
        (lambda weights: weights.pop(KEY), {}, "lacks weight encoder.layer.1.attention.self.key"),
        (lambda weights: weights.update({"adapter.weight": np.ones(2)}), {}, "unknown weight adap"),
        (lambda weights: weights.update({KEY: np.ones((32, 31))}), {}, "key.weight .* not fit"),
        (len, {"num_hidden_layers": 1}, "unknown weight encoder.layer.1.* and 15 more"),
        (len, {"model_type": "t5"}, "architecture 't5'; use one of albert"),
        (len, {"position_embedding_type": "relative_key"}, "relative_key', which is not ported"),
        (len, {"hidden_act": "mish"}, "mish, which is not ported"),
    ],
)
def test_a_model_that_is_not_what_we_port_is_refused(edited, change, settings, complaint):
    with pytest.raises(UserError, match=complaint):
        load_pretrained(edited("reader", change, **settings))


def test_old_names_shards_and_pretraining_heads_load_alike(tiny_models, edited):
    folder = edited("reader")
    weights = load_file(folder / "model.safetensors") | {"cls.predictions.bias": np.ones(3)}
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in weights.items()
    }
    (folder / "model.safetensors").unlink()
    shards = {name: f"part{number % 2}.safetensors" for number, name in enumerate(old)}
    for file in set(shards.values()):
        save_file({name: old[name] for name in old if shards[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert load_pretrained(folder).checksum() == load_pretrained(tiny_models / "reader").checksum()


def test_an_untied_head_of_gpt2_is_refused(edited):
    def untie(weights):
        weights["lm_head.weight"] = weights["transformer.wte.weight"] + 1

    with pytest.raises(UserError, match="unknown weight lm_head"):
        load_pretrained(edited("gpt2", untie))


def test_a_folder_like_calms_loads_without_a_tokeniser(from_hub, edited):
    from_hub("distilbert/distilgpt2")  # or skip, since GPT-2's tokeniser is downloaded

    def like_calm(weights):
        del weights["transformer.wte.weight"]  # converting keeps one of two tied weights
        weights["lm_head.weight"] = np.zeros((50_259, 32), np.float32)
        weights["transformer.h.0.attn.bias"] = np.ones((1, 1, 128, 128), np.float32)

    folder = edited("gpt2", like_calm, vocab_size=50_259)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    model = ActionModel(folder)
    assert (model.model.tokenizer.cls_token_id, model.model.tokenizer.sep_token_id) == (
        50257,
        50258,
    )
    ((score,),) = model.score([("Hall", "north", "Den")], [["take lamp"]])
    assert score == pytest.approx(-3 * np.log(50_259))  # two words and [SEP], all alike


def test_each_task_needs_its_kind_of_model(tiny_models, tmp_path):
    with pytest.raises(UserError, match=r"no question-answering head.*hexjax finetune qa"):
        Reader(tiny_models / "encoder")
    with pytest.raises(UserError, match="give a GPT-2"):
        ActionModel(tiny_models / "reader")
    with pytest.raises(UserError, match="no model folder at"):
        load_pretrained(tmp_path / "absent")
    with pytest.raises(UserError, match="exists; give a new folder"):
        load_pretrained(tiny_models / "reader").save(tmp_path)


def test_a_cut_file_is_refused(edited):
    file = edited("reader") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(UserError, match="download or copy it again"):
        load_pretrained(file.parent)


@pytest.mark.slow
def test_no_network_and_nothing_cached_is_one_line(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = ["-m", "hexjax", "train", "belfry", "--graph=qa", f"--out={tmp_path / 'run'}"]
    done = subprocess.run([sys.executable, *command], env=offline, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "deepset/tinyroberta-squad2" in line and "give its folder" in line
    assert not (tmp_path / "run").exists()


def test_albert_reads_with_segments_unless_it_was_tuned_without(from_hub, tmp_path):
    def segments(model):
        return next(windows(model.tokenizer, "Where?", "Hall", 32, 8)).tokens["segments"].tolist()

    model = from_hub("albert/albert-base-v2")
    assert segments(model) == [0, 0, 0, 0, 1, 1]  # [CLS] where ? [SEP] hall [SEP]
    bare = load_pretrained(model.name, segments=False)
    for note, last in (({"games": []}, 0), ({"segments": True}, 1)):
        dataclasses.replace(bare, config=bare.config | {"hexmem": note}).save(tmp_path / str(last))
        assert segments(load_pretrained(tmp_path / str(last)))[-1] == last


def test_a_revision_outlasts_a_change_on_the_hub(tiny_models, edited, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached, old, new = tmp_path / "models--some--reader", "a" * 40, "b" * 40
    changed = edited("reader", lambda weights: weights.update({KEY: weights[KEY] + 1}))
    (cached / "refs").mkdir(parents=True)
    found = []
    for commit, folder in ((old, tiny_models / "reader"), (new, changed)):
        shutil.copytree(folder, cached / "snapshots" / commit)
        (cached / "refs/main").write_text(commit)
        found.append(load_pretrained("some/reader"))
    assert [model.revision for model in found] == [old, new]
    again = Reader("some/reader", revision=old).model
    assert again.checksum() == found[0].checksum() != found[1].checksum()


@pytest.mark.parametrize("name", ["encoder", "reader", "gpt2"])
def test_every_product_is_in_full_float32_forwards_and_backwards(tiny_models, name):
    model, ids = load_pretrained(tiny_models / name), np.ones(8, np.int32)
    inputs = [ids] if name == "gpt2" else [ids, ids]
    both = jax.jit(jax.value_and_grad(lambda params: model.module.apply(params, *inputs).sum()))
    program = both.trace(model.params).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert len(products) >= 18
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)
