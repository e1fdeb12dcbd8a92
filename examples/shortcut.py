"""Plants a shortcut in cooking games, trains an agent that takes it, and finds it in the reasons.

    python examples/shortcut.py [STEPS] [SEED]

The cookbook never says how to cut the ingredient, but where it lies always gives the cut away.
"""

import sys

import jax.numpy as jnp

import hexjax
from hexjax.worlds.cooking import CATALOGUE

LEVEL = hexjax.Cooking(level=1)
SHELVES = CATALOGUE.ids(["counter", "table", "stove"])  # for slicing, dicing and chopping
QUICK = hexjax.A2CConfig(  # as in `hexjax demo`: one room needs little exploring
    learning_rate=0.012,
    discount=0.75,
    supervised_steps=3000,
    coverage_weight=0.7,
    stuck_weight=0.0,
    fade_power=1,
)


def with_decoy(key):
    game = LEVEL.draw(key)
    shelf = jnp.asarray(SHELVES)[game.recipe.cuts[0] - 1]
    return game.replace(
        house=game.house.put(CATALOGUE.id["cookbook"], shelf),
        recipe=game.recipe.replace(tells_cuts=jnp.array(False)),
    )


def main(steps=100_000, seed=0, episodes=200):
    hexjax.prepare_process()
    biased = hexjax.Cooking(level=1, draw=hexjax.Named("decoy", with_decoy))
    run = f"runs/shortcut-{seed}"
    hexjax.train(biased, run, hexjax.TrainConfig(steps=steps, seed=seed, a2c=QUICK))
    evaluation = hexjax.evaluate(run, hexjax.EvaluateConfig(episodes), game=biased)
    print(f"It earns {evaluation.share:.1%} of the points. What decides each command?")
    for verb, reasons in evaluation.habits.rows():
        print(f"  {verb}: {reasons}")
    return evaluation


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
