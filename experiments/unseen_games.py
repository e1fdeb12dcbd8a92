"""Trains on endless cooking games, and scores each level on games that the agent has never seen.

    python experiments/unseen_games.py STORIES [--rows hex-rl lstm-a2c] [--seeds 0 1 2]

STORIES has a folder for each level, 1 to 5, of story files by `tw-make tw-cooking --split test`.
An agent gets their text alone. A run resumes, and a row that has its result file is left alone.
"""

import dataclasses
import json
import statistics
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import tyro
from recording import RESULTS, record, require_committed_code, splice

import hexjax
from runjax.tables import markdown_table
from runjax.timing import peak_memory_bytes, timed

LEVELS, EPISODES = range(1, 6), 200
MIXED = hexjax.Cooking()
ROWS = {
    "hex-rl": hexjax.TrainConfig(),
    "hex-rl-100-games": hexjax.TrainConfig(),
    "paper": hexjax.TrainConfig(model=hexjax.ModelConfig(grounded=False)),
    "kg-a2c": hexjax.TrainConfig(agent="kg-a2c"),
    "lstm-a2c": hexjax.TrainConfig(agent="lstm-a2c"),
    "drrn": hexjax.preset("drrn", steps=hexjax.TrainConfig.steps, reward="game+im"),
}


def one_of_100(key):
    return MIXED.draw(jax.random.key(jax.random.randint(key, (), 0, 100)))


def limit(level: int) -> int:
    return 200 if level == 5 else 100


def share(trained: hexjax.TrainedAgent, game: str | Path, level: int, episodes: int) -> float:
    config = hexjax.EvaluateConfig(episodes, max_commands=limit(level), explainer="none")
    with tempfile.TemporaryDirectory() as out:
        return hexjax.evaluate(trained, config, game=game, out=out).share


def measure(row: str, seed: int, stories: Path, out: Path) -> dict:
    game = hexjax.Cooking(draw=one_of_100) if row.endswith("100-games") else MIXED
    config, is_new = dataclasses.replace(ROWS[row], seed=seed), not out.exists()
    summary, cost = timed(lambda: hexjax.train(game, out, config))
    costs = {"cpu_seconds": cost.cpu_seconds, "peak_memory_bytes": peak_memory_bytes()}
    trained = hexjax.load(out)
    return {
        "env_steps": summary.env_steps,
        "cost": costs if is_new else None,
        "device": [share(trained, f"cooking-{level}", level, EPISODES) for level in LEVELS],
        "stories": [share(trained, stories / str(level), level, 1) for level in LEVELS],
        "story_files": [len(list((stories / str(level)).glob("*.z8"))) for level in LEVELS],
    }


def random_play() -> list[float]:
    """Of admissible commands, drawn evenly."""
    env = hexjax.Cooking(split="test")

    def episode(key):
        def step(carry, key):
            state, timestep = carry
            rows = timestep.valid_actions
            action = rows[jax.random.categorical(key, jnp.log(rows[:, 0] >= 0))]
            reached = env.step(state, action)
            return reached, reached[1].reward * ~timestep.truncated

        game_key, play_key = jax.random.split(key)
        opening, keys = env.reset(game_key), jax.random.split(play_key, limit(5))
        (state, _), rewards = jax.lax.scan(step, opening, keys)
        return rewards.sum() / state.max_score, state.max_score

    shares, most = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 5 * EPISODES))
    return [float(shares[most == hexjax.Cooking(level).highest_score].mean()) for level in LEVELS]


def table() -> str:
    def cell(results: list[dict], where: str, at: int) -> str:
        percents = [100 * result[where][at] for result in results]
        spread = f" ({min(percents):.0f}-{max(percents):.0f})" * (len(percents) > 1)
        return f"{statistics.mean(percents):.1f}{spread}"

    lines = []
    for row in (*ROWS, "random"):
        files = sorted(RESULTS.glob(f"unseen_games_{row}_*.json"))
        results = [json.loads(file.read_text()) for file in files]
        for where, games in (("device", "Drawn"), ("stories", "Story files")):
            if results and where in results[0]:
                seeds = str(len(results)) if row != "random" else ""
                lines.append(
                    [f"`{row}`", games, seeds, *(cell(results, where, n) for n in range(5))]
                )
    return markdown_table(["Agent", "Games", "Seeds", *(f"Level {n}" for n in LEVELS)], lines)


def main(
    stories: Path,
    /,
    rows: tuple[str, ...] = ("random", *ROWS),
    seeds: tuple[int, ...] = (0, 1, 2),
    out: Path = Path("runs/unseen"),
) -> None:
    require_committed_code()
    hexjax.prepare_process()
    for row in rows:
        for seed in seeds[:1] if row == "random" else seeds:
            if not (RESULTS / f"{(name := f'unseen_games_{row}_{seed}')}.json").exists():
                if row == "random":
                    record(name, device=random_play())
                else:
                    record(name, **measure(row, seed, stories, out / f"{row}_{seed}"))
    splice("results.md", "unseen_games", table())


if __name__ == "__main__":
    tyro.cli(main)
