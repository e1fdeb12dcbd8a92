"""Trains on endless cooking games, and scores each level on games that the agent has never seen.

    python experiments/unseen_games.py STORIES [--rows hex-rl lstm-a2c] [--seeds 0 1 2]

STORIES has a folder for each level, 1 to 5, of story files by `tw-make tw-cooking --split test`.
An agent gets their text alone. A run resumes, and a row that has its result file is left alone.
Every row is scored after 800,000 steps, and HEX-RL also at the end of its default run.
Only a run's last stage plays the story files.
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
from hexjax.algorithms import act, inputs_for
from hexjax.config.presets import for_game
from runjax.tables import markdown_table
from runjax.timing import peak_memory_bytes, timed

LEVELS, EPISODES, EQUAL_STEPS = range(1, 6), 1000, 800_000
MIXED = hexjax.Cooking()
ROWS = {
    "hex-rl": for_game(hexjax.TrainConfig(), "cooking"),
    "hex-rl-100-games": hexjax.TrainConfig(),
    "paper": hexjax.TrainConfig(model=hexjax.ModelConfig(grounded=False)),
    "kg-a2c": hexjax.TrainConfig(agent="kg-a2c"),
    "lstm-a2c": hexjax.TrainConfig(agent="lstm-a2c"),
    "drrn": hexjax.preset("drrn", environments=16, q=hexjax.QConfig(steps_per_update=128)),
}


def one_of_100(key):
    return MIXED.draw(jax.random.key(jax.random.randint(key, (), 0, 100)))


def limit(level: int) -> int:
    return 200 if level == 5 else 100


def on_stories(trained: hexjax.TrainedAgent, folder: Path, level: int) -> float:
    config = hexjax.EvaluateConfig(1, max_commands=limit(level), explainer="none")
    with tempfile.TemporaryDirectory() as out:
        return hexjax.evaluate(trained, config, game=folder, out=out).share


def on_device(trained: hexjax.TrainedAgent | None) -> list[float]:
    """By level, on the test split. With no agent, admissible commands are drawn evenly."""
    envs, agent = hexjax.envs.batched(hexjax.Cooking(split="test")), trained and trained.agent

    def step(loop):
        (states, seen, carry), is_over, points, key = loop
        key, *keys = jax.random.split(key, 1 + len(points))
        if agent:
            inputs = inputs_for(agent, seen)
            carry, actions, *_ = act(agent, trained.params, carry, inputs, jnp.stack(keys))
        else:
            rows = jax.random.categorical(keys[0], jnp.log(seen.valid_actions[..., 0] >= 0))
            actions = seen.valid_actions[jnp.arange(len(rows)), rows]
        states, seen = envs.step(states, actions)
        points += seen.reward * ~is_over
        return (states, seen, carry), is_over | seen.terminated | seen.truncated, points, key

    def batch(keys):
        opened = *envs.reset(keys), agent and agent.initial_carry(len(keys))
        loop = opened, jnp.zeros(len(keys), bool), jnp.zeros(len(keys)), keys[0]
        points = jax.lax.while_loop(lambda loop: ~loop[1].all(), step, loop)[2]
        return points / opened[0].max_score, opened[0].max_score

    keys = jax.random.split(jax.random.key(0), (EPISODES // 4, 4))
    shares, most = jax.lax.map(batch, keys)
    return [float(shares[most == hexjax.Cooking(level).highest_score].mean()) for level in LEVELS]


def scores(run: Path, stories: Path | None) -> dict:
    trained = hexjax.load(run)
    figures = {"env_steps": trained.env_steps, "device": on_device(trained)}
    if stories:
        figures["stories"] = [on_stories(trained, stories / str(n), n) for n in LEVELS]
        figures["story_files"] = [len([*stories.glob(f"{n}/*.z8")]) for n in LEVELS]
    return figures


def measure(row: str, seed: int, stories: Path, out: Path) -> dict:
    game = hexjax.Cooking(draw=one_of_100) if row.endswith("100-games") else MIXED
    config, is_new = dataclasses.replace(ROWS[row], seed=seed), not out.exists()
    runs = [out.with_name(f"{out.name}_early"), *[out] * (row == "hex-rl")]

    def train():
        if not runs[0].exists():
            hexjax.train(game, out, dataclasses.replace(config, steps=EQUAL_STEPS))
            hexjax.export(out, runs[0])
        return out in runs and hexjax.train(game, out, config)

    cost = {"cpu_seconds": timed(train)[1].cpu_seconds, "peak_memory_bytes": peak_memory_bytes()}
    stages = [scores(run, stories if run == runs[-1] else None) for run in runs]
    return {"cost": cost if is_new else None, "stages": stages}


def table() -> str:
    def cell(stages: list[dict], where: str, at: int) -> str:
        percents = [100 * stage[where][at] for stage in stages]
        spread = f" ({min(percents):.0f}-{max(percents):.0f})" * (len(percents) > 1)
        return f"{statistics.mean(percents):.1f}{spread}"

    lines = []
    for where, games in (("stories", "Story files"), ("device", "Drawn")):
        for row in (*ROWS, "random"):
            files = sorted(RESULTS.glob(f"unseen_games_{row}_*.json"))
            seeds = [json.loads(file.read_text())["stages"][::-1] for file in files]
            for stages in (own for own in zip(*seeds, strict=True) if where in own[0]):
                steps = f"{stages[0].get('env_steps', 0) / 1e6:.1f}M"
                cells = [cell(list(stages), where, at) for at in range(5)]
                lines.append([games, f"`{row}`", steps, str(len(stages)), *cells])
    header = ["Games", "Agent", "Steps", "Seeds", *(f"Level {n}" for n in LEVELS)]
    return markdown_table(header, lines)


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
                    record(name, stages=[{"device": on_device(None)}])
                else:
                    record(name, **measure(row, seed, stories, out / f"{row}_{seed}"))
    splice("results.md", "unseen_games", table())


if __name__ == "__main__":
    tyro.cli(main)
