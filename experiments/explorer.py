"""The explorer's scores under fresh seeds. explorer_tables.py writes them into the docs.

python experiments/explorer.py --games zork1 library --seeds 0 1
"""

import dataclasses
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import tyro
from recording import RESULTS, record, require_committed_code

import hexjax
from hexjax.explorer.walking import WAIT
from hexjax.games.catalogue import PAPER_GAMES
from runjax.devices import prepare_process
from runjax.timing import cpu_seconds, memory_bytes, peak_memory_bytes

HELD_OUT = ("afflicted", "snacktime", "enter", "jewel", "karn", "spirit", "theatre", "tryst205")
FRESH = hexjax.EvaluateConfig(episodes=20, explainer="none")
RANDOM_EPISODES, LEAST_RANDOM_COMMANDS = 5, 100


def play(trained: hexjax.TrainedAgent) -> dict[str, Any]:
    evaluation = hexjax.evaluate(trained, FRESH)
    return {"scores": evaluation.scores, "ends": evaluation.ends}


def random_play(game: hexjax.Game, commands: int) -> list[int]:
    rng, seen = random.Random(0), list(map(game.start, range(RANDOM_EPISODES)))
    for _ in range(commands):
        choices = [[a.command for a in valid] or [WAIT] for valid in game.valid_actions_all(seen)]
        seen = game.step_all(seen, list(map(rng.choice, choices)))
    return [observation.points for observation in seen]


def measure(name: str, config: hexjax.TrainConfig, out: Path) -> None:
    prepare_process()
    is_resumed, cpu = out.exists(), cpu_seconds()
    memory = []
    summary = hexjax.train(name, out, config, callback=lambda _: memory.append(memory_bytes()))
    assert summary.search
    cost = {
        "cpu_seconds": cpu_seconds() - cpu,
        "peak_memory_bytes": max([peak_memory_bytes(), *memory]),
    }
    figures: dict[str, Any] = {"fresh": play(hexjax.load(out))}
    with hexjax.Game(name) as game:
        figures["game_max"] = game.info.max_score
        if name not in PAPER_GAMES and config.seed == 0:
            commands = max(summary.search["path_length"], LEAST_RANDOM_COMMANDS)
            figures["random"] = random_play(game, commands)
    (RESULTS / "explorer").mkdir(exist_ok=True)
    record(
        f"explorer/{out.name}",
        config=dataclasses.asdict(config),
        summary=dataclasses.asdict(summary),
        cost=None if is_resumed else cost,
        **figures,
    )


def main(
    games: tuple[str, ...] = (*PAPER_GAMES, *HELD_OUT),
    seeds: tuple[int, ...] = (0, 1),
    out: Path = Path("runs/explorer"),
) -> None:
    """Runs what has no result file yet, each in a process of its own, for its peak memory."""
    require_committed_code()
    for seed in seeds:
        for game in games:
            config = hexjax.preset("explorer", seed=seed)
            label = f"{game}_{seed}"
            if not (RESULTS / "explorer" / f"{label}.json").exists():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    pool.submit(measure, game, config, out / label).result()


if __name__ == "__main__":
    tyro.cli(main)
