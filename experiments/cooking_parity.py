"""Plays tw-make's games here and in TextWorld, and compares the two after every command.

Usage: python experiments/cooking_parity.py NAME STEPS GAME.z8..., with each game's .json beside it.
"""

import collections
import random
import sys
from pathlib import Path

import jax
import textworld

from hexjax.worlds import Cooking
from hexjax.worlds.cooking import rules

_step = jax.jit(rules.step)
_TEXTS = Cooking()  # `turn` serves any game, and so is compiled once
_VERBS = dict.fromkeys(["take", "cook", "drink", "prepare"], 3)


def compare(path, steps, rng, counts):
    """Each episode follows some of the walkthrough, and then plays at random for a while."""
    env = Cooking(file=Path(path).with_suffix(".json"))
    infos = textworld.EnvInfos(
        admissible_commands=True, score=True, max_score=True, won=True, lost=True
    )
    infos.extras = ["walkthrough"]
    theirs, goal = textworld.start(str(path), infos), counts["steps"] + steps
    opening = rules.start(env.draw(jax.random.key(0)))
    while counts["steps"] < goal:
        seen, state, played = theirs.reset(), opening, []
        plan = seen["extra.walkthrough"]
        plan = plan[: rng.choice([0, rng.randrange(len(plan)), len(plan) - 1])]
        for _ in range(len(plan) + 60):
            # The walkthrough opens doors that are open, and such commands change nothing here.
            command = plan.pop(0) if plan else _random_command(seen.admissible_commands, rng)
            state = _step(state, env.encode(command))
            if command in seen.admissible_commands:
                if command.startswith("drink"):
                    _apply_own_rule(seen, command)
                seen, _, _ = theirs.step(command)
                counts["steps"] += 1
            played.append(command)
            turn = _TEXTS.turn(state)
            ours = turn.observation
            ending = "victory" if seen.won else "defeat" if seen.lost else None
            differences = {action.command for action in turn.valid_actions}
            differences ^= set(seen.admissible_commands)
            numbers = seen.score, seen.max_score, ending
            if differences or (ours.score, ours.max_score, ours.ending) != numbers:
                counts["disagreements"] += 1
                print(path, played, differences, numbers, ours.text, sep="\n", file=sys.stderr)
                break
            if ending:
                counts[_kind_of_ending(command, ending, seen.feedback)] += 1
                break
    theirs.close()


def _apply_own_rule(seen, command):
    """TextWorld misses that the story has played a drink, and would go on listing what is gone."""
    progression, drink = seen["_game_progression"], command.removeprefix("drink ")
    for action in progression.valid_actions:
        names = [progression.game.infos[variable.name].name for variable in action.variables]
        if action.name == "drink" and drink in names:
            return progression.update(action)


def _random_command(commands, rng):
    """A verb first, so that the rare ones are played too."""
    verbs = sorted({command.split()[0] for command in commands})
    (verb,) = rng.choices(verbs, [_VERBS.get(verb, 1) for verb in verbs])
    return rng.choice([command for command in commands if command.split()[0] == verb])


def _kind_of_ending(command, ending, reply):
    if ending == "victory":
        return "won"
    if "You burned" in reply:
        return "burned the meal" if command.startswith("cook meal") else "burned an ingredient"
    kinds = {"cook": "cooked wrongly", "eat": "ate an ingredient", "drink": "drank an ingredient"}
    return kinds.get(command.split()[0], "cut wrongly")


if __name__ == "__main__":
    from recording import record, require_committed_code

    require_committed_code()
    name, steps, *paths = sys.argv[1:]
    counts, rng = collections.Counter(disagreements=0), random.Random(0)
    for path in paths:
        compare(path, int(steps) // len(paths), rng, counts)
    record(name, games=[Path(path).stem for path in paths], **counts)
