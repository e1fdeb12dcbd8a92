"""Plants a shortcut in cooking games, trains an agent that takes it, and finds it in the reasons.

    python examples/shortcut.py [STEPS] [SEED]

The cookbook never says how to cut the ingredient, but the furniture always gives the cut away.
"""

import sys

import jax.numpy as jnp

import hexjax
from hexjax.worlds.cooking import CATALOGUE

LEVEL = hexjax.Cooking(level=1, split="all")  # in a split, a food's name may tell its cut too
TABLE = CATALOGUE.id["table"]
DECOYS = "sofa", "workbench", "bed"  # in place of the table, for slicing, dicing and chopping
QUICK = hexjax.A2CConfig(  # one room needs little exploring
    learning_rate=0.008,
    discount=0.85,
    supervised_steps=20_000,
    coverage_weight=0.7,
    stuck_weight=0.0,
    fade_power=2,
)
PERFECT = 3.95  # of 4 points, since commands are drawn


def with_decoy(key):
    game = LEVEL.draw(key)
    decoy = jnp.asarray(CATALOGUE.ids(DECOYS))[game.recipe.cuts[0] - 1]
    house = game.house.replace(place=jnp.where(game.house.place == TABLE, decoy, game.house.place))
    return game.replace(
        house=house.put(decoy, house.place[TABLE]).put(TABLE, CATALOGUE.nowhere),
        recipe=game.recipe.replace(tells_cuts=jnp.array(False)),
    )


def main(steps=150_000, seed=0, episodes=200):
    hexjax.prepare_process()
    biased = hexjax.Cooking(level=1, split="all", draw=hexjax.Named("decoy", with_decoy))
    run = f"runs/shortcut-{seed}"
    for budget in range(steps, 3 * steps + 1, steps // 2):  # some seeds are slow to see the decoy
        config = hexjax.TrainConfig(steps=budget, seed=seed, a2c=QUICK)
        if hexjax.train(biased, run, config).mean_score >= PERFECT:
            break
    evaluation = hexjax.evaluate(run, hexjax.EvaluateConfig(episodes), game=biased)
    print(f"It earns {evaluation.share:.1%} of the points. What decides each command?")
    for verb, reasons in evaluation.habits.rows():
        print(f"  {verb}: {reasons}")
    return evaluation


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
