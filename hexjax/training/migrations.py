"""What the folders of earlier releases mean. No other code knows of them."""

import dataclasses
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
