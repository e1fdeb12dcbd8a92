"""Trains on endless cooking games, and scores each level on games that the agent has never seen.

    python experiments/unseen_games.py STORIES [--rows hex-rl] [--seeds 0 1 2] [--steps 1600000]

STORIES has a folder for each level, 1 to 5, of story files by `tw-make tw-cooking --split test`.
An agent gets their text alone. A run resumes, also for more steps, and a result is not made twice.
"""

import collections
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
from runjax.compiling import compiled
from runjax.tables import markdown_table
from runjax.timing import peak_memory_bytes, timed

LEVELS, EPISODES = range(1, 6), 500
MIXED = hexjax.Cooking()
# At the papers' widths, the GRUs would take hours for each run.
NARROW = hexjax.ModelConfig(grounded=False, embedding_size=32, hidden_size=64, graph_size=32)
ROWS = {
    "hex-rl": hexjax.TrainConfig(),
    "hex-rl-100-games": hexjax.TrainConfig(),
    "paper": hexjax.TrainConfig(model=NARROW),
    "kg-a2c": hexjax.TrainConfig(agent="kg-a2c", model=NARROW),
    "lstm-a2c": hexjax.TrainConfig(agent="lstm-a2c", model=NARROW),
    "drrn": hexjax.TrainConfig(
        agent="drrn",
        model=dataclasses.replace(NARROW, hidden_size=32),
        q=hexjax.QConfig(learning_rate=1e-3, reward_scale=5.0, steps_per_update=64, memory=100_000),
    ),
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
    shares, most = compiled(lambda keys: jax.lax.map(batch, keys))(keys)
    return [float(shares[most == hexjax.Cooking(level).highest_score].mean()) for level in LEVELS]


def measure(row: str, seed: int, steps: int, stories: Path, out: Path) -> dict:
    game = hexjax.Cooking(draw=one_of_100) if row.endswith("100-games") else MIXED
    config = dataclasses.replace(ROWS[row], seed=seed, steps=steps)
    before = hexjax.load(out).env_steps if (out / "summary.json").exists() else 0
    assert before < steps + 128, f"{out} has been trained for longer; give another --out"
    seconds = timed(lambda: hexjax.train(game, out, config))[1].cpu_seconds
    cost = {"from_steps": before, "cpu_seconds": seconds, "peak_memory_bytes": peak_memory_bytes()}
    trained = hexjax.load(out)
    return {
        "cost": cost,
        "device": on_device(trained),
        "stories": [on_stories(trained, stories / str(n), n) for n in LEVELS],
        "story_files": len([*stories.glob("1/*.z8")]),
    }


def table() -> str:
    def cell(percents: list[float]) -> str:
        spread = f" ({min(percents):.0f}-{max(percents):.0f})" * (len(percents) > 1)
        return f"{statistics.mean(percents):.1f}{spread}"

    groups, lines = collections.defaultdict(list), []
    for file in RESULTS.glob("unseen_games_*.json"):
        row, steps, _ = file.stem.removeprefix("unseen_games_").split("_")
        groups[-int(steps), [*ROWS, "random"].index(row), row].append(json.loads(file.read_text()))
    for where in ("stories", "device"):
        for (steps, _, row), seeds in sorted(groups.items()):
            if where in seeds[0]:
                games = f"{seeds[0]['story_files']} stories" if where == "stories" else "Drawn"
                cells = [cell([100 * each[where][at] for each in seeds]) for at in range(5)]
                lines.append([games, f"`{row}`", f"{-steps:,}", str(len(seeds)), *cells])
    header = ["Games", "Agent", "Steps", "Seeds", *(f"Level {n}" for n in LEVELS)]
    return markdown_table(header, lines)


def main(
    stories: Path,
    /,
    rows: tuple[str, ...] = ("random", *ROWS),
    seeds: tuple[int, ...] = (0, 1, 2),
    steps: int = 400_000,
    out: Path = Path("runs/unseen"),
) -> None:
    require_committed_code()
    hexjax.prepare_process()
    for row in rows:
        if row == "random":
            record("unseen_games_random_0_0", device=on_device(None))
            continue
        for seed in seeds:
            name = f"unseen_games_{row}_{steps}_{seed}"
            if not (RESULTS / f"{name}.json").exists():
                record(name, **measure(row, seed, steps, stories, out / f"{row}_{seed}"))
    splice("results.md", "unseen_games", table())


if __name__ == "__main__":
    tyro.cli(main)
