"""A flag of `hexjax train` that could change nothing is refused."""

import dataclasses

import pytest

import hexjax
from hexjax.cli import main
from hexjax.training.unread import require_read


@pytest.mark.parametrize(
    "flags",
    [
        "belfry --q.memory 9",
        "belfry --ppo.clip 0.1",
        "belfry --explorer.turns 3",
        "belfry --model.embedding-size 8",
        "belfry --model.max-actions 8",
        "belfry --qa-model other",
        "belfry --valid-actions exact --thoroughness 2",
        "belfry --model.no-grounded --model.roles 2",
        "belfry --agent lstm-a2c --model.heads 4",
        "belfry --agent lstm-a2c --model.max-triples 64",
        "belfry --agent drrn --a2c.discount 0.5",
        "belfry --agent drrn --q.validity-weight 2",
        "belfry --agent kg-a2c --model.rounds 2",
        "belfry --agent explorer --window 4",
        "cooking --emulator-seed 3",
        "cooking --model.max-tokens 64",
    ],
)
def test_it_is_named(flags, tmp_path, capsys):
    assert main(["train", *flags.split(), f"--out={tmp_path / 'run'}"]) == 2
    assert f"{flags.split()[-2]} does nothing" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("agent", "changes"),
    [
        ("hex-rl", {"algorithm": "ppo", "ppo": hexjax.PPOConfig(clip=0.1)}),
        ("hex-rl", {"model": hexjax.ModelConfig(text_encoder="distinct", embedding_size=8)}),
        ("hex-rl", {"model": hexjax.ModelConfig(node_size=6, heads=3, roles=2, mask_dropout=0)}),
        ("hex-rl", {"model": hexjax.ModelConfig(grounded=False, graph_dropout=0.5)}),
        ("tdqn", {"q": hexjax.QConfig(validity_weight=2), "window": 2}),
    ],
)
def test_one_that_is_read_is_not(agent, changes):
    preset = hexjax.preset(agent)
    assert require_read(dataclasses.replace(preset, **changes), preset, is_story=True) is None
