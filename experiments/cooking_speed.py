"""Steps per CPU-second at level 4, beside TextWorld and TextWorldExpress.

All play random admissible commands, for at most 100 an episode, with resets included. It needs a
JDK. Usage: python experiments/cooking_speed.py GAME.z8, a game of level 4 from tw-make.
"""

import functools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import textworld
import textworld_express
from recording import record

from hexjax.envs.restarts import restart_if_over
from hexjax.worlds import Cooking
from hexjax.worlds.cooking import rules
from runjax.timing import median_costs, timed

LIMIT, ENVIRONMENTS = 100, (64, 4096)
EXPRESS = "numLocations=6,numIngredients=3,numDistractorItems=6,includeDoors=1,limitInventorySize=0"
IN_JVM = """
public class Bench {
  public static void main(String[] arguments) {
    var twx = new textworldexpress.runtime.PythonInterface();
    twx.load("cookingworld", arguments[0]);
    var random = new java.util.Random(0);
    for (int round = 0, seed = 0; round < 8; round++) {
      long steps = 0, start = cpu();
      while (steps < 200000) {
        var game = twx.gameGenerator().mkGame(seed++ % 1000, "train");
        var seen = game.initalStep();
        for (int i = 0; i < 100 && !seen.taskSuccess() && !seen.taskFailure(); i++, steps++)
          seen = game.step(seen.validActions()[random.nextInt(seen.validActions().length)]);
      }
      System.out.println(steps * 1e9 / (cpu() - start));
    }
  }
  static long cpu() { return ProcessHandle.current().info().totalCpuDuration().get().toNanos(); }
}
"""


class Ends(NamedTuple):
    terminated: jax.Array
    truncated: jax.Array


class RulesAlone:
    """Draws and plays, with no text and no graph."""

    def __init__(self):
        self.draw = Cooking(4).draw

    def reset(self, key):
        return rules.start(self.draw(key)), Ends(jnp.array(False), jnp.array(False))

    def play(self, state, _, chance, key):
        admissible = rules.admissible(state.game)
        (action,) = admissible.actions(1, (chance * admissible.total()).astype(int))
        state = rules.step(state, action)
        return restart_if_over(
            self.reset, state, Ends(state.is_over, state.last.number >= LIMIT), key
        )


class Observed(Cooking):
    def play(self, state, timestep, chance, key):
        count = jnp.sum(timestep.valid_actions[:, 0] >= 0)
        action = timestep.valid_actions[(chance * count).astype(int)]
        return self.restart(*self.step(state, action), key)


def ours(game, environments):
    """Every call plays on, and returns all of the last timestep, so no work can be left out."""
    length = 2**16 // environments

    def step(episodes, key):
        chance_key, reset_key = jax.random.split(key)
        chances = jax.random.uniform(chance_key, (environments,))
        keys = jax.random.split(reset_key, environments)
        return jax.vmap(game.play)(*episodes, chances, keys), None

    def chunk(episodes, key):
        return jax.lax.scan(step, episodes, jax.random.split(key, length))[0]

    episodes = jax.jit(jax.vmap(game.reset))(jax.random.split(jax.random.key(0), environments))
    lower = functools.partial(jax.jit(chunk, donate_argnums=0).lower, episodes, jax.random.key(0))
    compiled, compiling = timed(lambda: lower().compile())

    def play():
        nonlocal episodes
        key = jax.random.key(random.getrandbits(31))
        episodes = jax.block_until_ready(compiled(episodes, key))

    for _ in range(2 * LIMIT // length):  # until episodes end at their usual rate
        play()
    cost = median_costs({"play": play}, repeats=2 * LIMIT // length + 5, seconds=0)["play"]
    return {"steps": round(2**16 / cost.cpu_seconds), "compiling": round(compiling.cpu_seconds, 1)}


def from_python(reset, step, steps):
    """`reset()` and `step(command)` give the admissible commands, or none after an ending."""

    def play():
        done = 0
        while done < steps:
            commands = reset()
            for _ in range(LIMIT):
                done += 1
                if not (commands := step(random.choice(commands))):
                    break
        return done

    play()
    done, cost = timed(play)
    return round(done / cost.cpu_seconds)


def of_textworld(path):
    infos = textworld.EnvInfos(admissible_commands=True, description=True, inventory=True)
    env = textworld.start(path, infos)

    def step(command):
        seen, _, is_over = env.step(command)
        return [] if is_over else seen.admissible_commands

    return from_python(lambda: env.reset().admissible_commands, step, 1000)


def of_express():
    env = textworld_express.TextWorldExpressEnv(envStepLimit=LIMIT)
    env.load("cookingworld", EXPRESS)

    def step(command):
        _, _, is_over, infos = env.step(command)
        return [] if is_over else infos["validActions"]

    rate = from_python(
        lambda: env.reset(random.randrange(1000), "train")[1]["validActions"], step, 5000
    )
    env.close()
    return rate


def of_express_in_jvm():
    """The best of eight rounds, so that its compiler has warmed up."""
    jar = Path(textworld_express.__file__).with_name("textworld-express.jar")
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "Bench.java")).write_text(IN_JVM)
        rates = subprocess.check_output(["java", "-cp", jar, source, EXPRESS], cwd=jar.parent)
    return round(max(map(float, rates.split())))


def turns():
    env = Cooking(4)
    opening = jax.jit(lambda seed: rules.start(env.draw(jax.random.key(seed))))
    states = [jax.device_get(opening(seed)) for seed in range(200)]
    env.turn(states[0])
    start = time.process_time()
    for state in states * 10:
        env.turn(state)
    return round(2000 / (time.process_time() - start))


if __name__ == "__main__":
    random.seed(0)
    record(
        "cooking_speed",
        textworld=of_textworld(sys.argv[1]),
        express_from_python=of_express(),
        express_in_jvm=of_express_in_jvm(),
        rules_alone={count: ours(RulesAlone(), count) for count in ENVIRONMENTS},
        with_observations={count: ours(Observed(4), count) for count in ENVIRONMENTS},
        turns_as_text=turns(),
    )
