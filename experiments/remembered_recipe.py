"""Both papers on one task: a DNC agent plays cooking's level 2 from the text alone.

    python experiments/remembered_recipe.py [--seeds 0 1 2]

DRQN needs a fixed list of commands, so the games are those whose ingredient is the carrot. How to
cut and cook it is told only by the cookbook, which memory tracking should therefore name.
"""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import tyro
from recording import record, require_committed_code

import hexjax
import memjax
from hexjax.worlds.cooking import CATALOGUE

LEVEL, EPISODES = hexjax.Cooking(level=2, split="all"), 500
CHOICES = (
    *(f"{verb} carrot with knife" for verb in ("slice", "dice", "chop")),
    *(f"cook carrot with {appliance}" for appliance in ("stove", "oven")),
)
COMMANDS = (
    *CHOICES,
    *("examine cookbook", "open fridge", "take carrot from fridge"),
    *("take knife from counter", "take knife from table", "prepare meal", "eat meal"),
)
DRQN = dataclasses.replace(memjax.AgentConfig().drqn, discount=0.9, decay_start=2500)
CONFIG = memjax.AgentConfig(episodes=3000, test_episodes=100, drqn=DRQN)


def of_carrots(first_seed: int) -> hexjax.ForDRQN:
    """The games with a carrot among 20,000 seeds."""
    keys = jax.vmap(jax.random.key)(first_seed + np.arange(20_000))
    foods = jax.jit(jax.vmap(lambda key: LEVEL.draw(key).recipe.foods[0]))(keys)
    keys = keys[foods == CATALOGUE.id["carrot"]]
    draw = hexjax.Named("carrots", lambda key: LEVEL.draw(jax.random.choice(key, keys)))
    return hexjax.ForDRQN(hexjax.Cooking(level=2, draw=draw), 14, COMMANDS)


def tracked(agent: memjax.TrainedAgent) -> dict[str, float]:
    """At the right cuts and cookings whose own text is not the cookbook's."""
    rollouts = agent.play(jax.random.key(1), EPISODES)
    actions, rewards = np.asarray(rollouts.episode.actions), np.asarray(rollouts.episode.rewards)
    shows_recipe = np.pad(actions == COMMANDS.index("examine cookbook"), [(0, 0), (1, 0)])[:, :-1]
    is_right = (actions < len(CHOICES)) & (rewards > 0)
    episodes, steps = np.nonzero(is_right & ~shows_recipe)
    verdicts = agent.explain(jax.tree.map(lambda leaf: leaf[episodes], rollouts), steps)
    firsts = [verdict.relevance.argmax() for verdict in verdicts]
    return {
        "share": float(rewards.sum(axis=1).mean() / LEVEL.highest_score),
        "right": int(is_right.sum()),
        "remembered": len(steps),
        "first": int(shows_recipe[episodes, firsts].sum()),
        "verified": sum(verdict.verified for verdict in verdicts),
    }


def main(seeds: tuple[int, ...] = (0, 1, 2), out: Path = Path("runs")) -> None:
    require_committed_code()
    hexjax.prepare_process()
    seen, unseen = of_carrots(0), of_carrots(20_000)
    for seed in seeds:
        run = out / f"remembered-recipe-{seed}"
        memjax.train_agent(
            hexjax.Named("carrots", seen), run, dataclasses.replace(CONFIG, first_seed=seed)
        )
        record(f"remembered_recipe_{seed}", **tracked(memjax.load_agent(run, unseen)))


if __name__ == "__main__":
    tyro.cli(main)
