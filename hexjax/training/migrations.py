"""What the folders of earlier releases mean. No other code knows of them."""

import dataclasses
from pathlib import Path
from typing import Any

from hexjax.algorithms import Algorithm
from hexjax.config.explorer import ExplorerConfig
from hexjax.config.training import A2CConfig, ModelConfig, TrainConfig
from hexjax.envs.environments import Episode
from hexjax.games import Game
from hexjax.games.commands import refusal
from runjax import checkpoints, runs

# How a run was trained if it does not record a setting.
_UNRECORDED = TrainConfig(
    model=ModelConfig(grounded=False, distant_facts=False, roles=0),
    a2c=A2CConfig(least_supervision=1, validity_weight=0, coverage_weight=0, fade_power=2),
    explorer=ExplorerConfig(instructions_per_step=10**12),
)
KIND = runs.Kind("hexjax train", dataclasses.asdict(_UNRECORDED))
_NEW_DEFAULTS = {
    "model": ("distant_facts", "roles"),
    "a2c": (
        "template_weight",
        "object_weight",
        "validity_weight",
        "coverage_weight",
        "least_supervision",
        "fade_power",
    ),
    "explorer": ("instructions_per_step",),
}


def tuning_kind(task: str) -> runs.Kind:
    """Version 1 gave a model no segment ids."""
    return runs.Kind(f"hexjax finetune {task}", {"segments": False})


def belfry_demo(out: str | Path) -> tuple[str, TrainConfig, int] | None:
    """The game, settings and goal in points of a folder that the demo of version 1 began."""
    run = runs.existing(out, KIND)
    is_belfry = run and Path(str(run.config.get("game"))).stem == "belfry"
    return ("belfry", run.settings(TrainConfig), 47) if run and is_belfry else None


def resumed(asked: TrainConfig, out: str | Path) -> TrainConfig:
    """As `runs.resumed`, also for a group of settings that `dataclasses.replace` has made.

    That gives every field, and so today's defaults where an earlier release had others.
    """
    config, recorded = runs.resumed(asked, out, KIND), runs.resumed(TrainConfig(), out, KIND)
    for name, fields in _NEW_DEFAULTS.items():
        group, theirs = getattr(config, name), getattr(recorded, name)
        if len(getattr(asked, name)._given) == len(dataclasses.fields(group)):
            unchanged = (key for key in fields if getattr(group, key) == getattr(type(group), key))
            group = dataclasses.replace(group, **{key: getattr(theirs, key) for key in unchanged})
            config = dataclasses.replace(config, **{name: group})
    return config


def restated(recorded: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """Those of a run's settings that say less than today's would, and may be written again."""
    if recorded.get("format_version") != 1:
        return []

    def is_same(then: str, now: str) -> bool:  # a name had only a partial's plain arguments
        name, _, arguments = then.removesuffix(")").partition("(")
        return name == now.partition("(")[0] and all(a in now for a in arguments.split(", "))

    parts = [
        key for key in ("agent", "extractor") if is_same(str(recorded.get(key)), str(settings[key]))
    ]
    return parts + ["algorithm"] * (settings["algorithm"] != "ppo")


def add_valid_actions(saved: checkpoints.Checkpoint, game: Game) -> None:
    """Fills in the valid actions, which checkpoints of format version 1 lack."""
    for at, record in enumerate(saved.host.get("environments", ())):
        if "valid_actions" not in record:
            game_bytes = (saved.host_arrays[name][at].tobytes() for name in ("memories", "stacks"))
            episode = Episode.restore(record | {"valid_actions": []}, *game_bytes)
            record["valid_actions"] = game.valid_actions(episode.observation)


def add_expectations(saved: checkpoints.Checkpoint) -> None:
    """The explorer of format version 1 trusted one seed's luck, and so do its archived states.

    It keeps its commands, map, words and best path, and begins a new archive from that path.
    """
    if (search := saved.host.get("search")) and "expected" not in search:
        search |= {"world_model": search["lore"], "depth": search["digs"]}
        search |= {"expected": search["score"], "chance": [[], []], "safest": []}
        search["archive"] = {"cells": [], "frontier": 0, "returns": []}
        read = [entry for entry in search["prospector"]["read"] if not refusal(entry[0])]
        forgotten = {"words": [read, [], [], []], "probed": [], "marks": [], "replies": []}
        search["command_search"] = search["prospector"] | forgotten


def reward_scale(saved: checkpoints.Checkpoint, ours: Algorithm) -> float:
    """The saved scale. Format version 1 has none, and was always trained by `ours`."""
    return float(saved.host.get("reward_scale", ours.reward_scale))
