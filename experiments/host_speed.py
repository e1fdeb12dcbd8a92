"""The host's CPU time for a step of training-like play: emulator, valid actions and graph.

    python experiments/host_speed.py [--games NAME ...] [--steps 30000]

Sixteen episodes run side by side, each under its own emulator seed, until the world has changed
100 times. Four commands in five are valid actions, and the rest are random fillings of templates.
The recall is of the exact search's effects, in states drawn from the last third of the play.
"""

import itertools
import random
from collections.abc import Iterator

import tyro
from recording import record

from hexjax.games import Action, Game, Observation
from hexjax.games.commands import fill
from hexjax.knowledge import KnowledgeGraph, extract_by_rules
from runjax.timing import cpu_seconds

ENVIRONMENTS, MAX_CHANGES, VALID_SHARE = 16, 100, 0.8
Visit = tuple[Observation, list[Action]]


def play_randomly(game: Game) -> Iterator[Visit]:
    rng = random.Random(0)
    states = [game.start(rng.randrange(2**31)) for _ in range(ENVIRONMENTS)]
    graphs, changes = [KnowledgeGraph()] * ENVIRONMENTS, [0] * ENVIRONMENTS
    while True:
        commands = []
        for seen, actions in zip(states, game.valid_actions_all(states), strict=True):
            yield seen, actions
            if actions and rng.random() < VALID_SHARE:
                commands.append(rng.choice(actions).command)
            else:
                words = rng.choices([thing.word for thing in seen.things] or ["all"], k=2)
                commands.append(fill(rng.choice(game.info.templates), words))
        reached = game.step_all(states, commands)
        for at, (seen, facts) in enumerate(zip(reached, extract_by_rules(reached), strict=True)):
            changes[at] += seen.world != states[at].world
            states[at], graphs[at] = seen, graphs[at].update(facts, seen.command)
            if seen.done or changes[at] == MAX_CHANGES:
                states[at] = game.start(rng.randrange(2**31))
                graphs[at], changes[at] = KnowledgeGraph(), 0


def against_exact(name: str, visits: list[Visit]) -> dict[str, int]:
    counts = {"effects": 0, "found": 0, "listed": 0, "listed_in_vain": 0}
    with Game(name, valid_actions="exact") as game:
        for seen, actions in visits:
            exact, ours = (
                [game.step(seen, action.command).world for action in some]
                for some in (game.valid_actions(seen), actions)
            )
            counts["effects"] += len(exact)
            counts["found"] += len(set(exact) & set(ours))
            counts["listed"] += len(ours)
            counts["listed_in_vain"] += ours.count(seen.world)
    return counts


def main(
    games: tuple[str, ...] = ("zork1",),
    steps: int = 30_000,
    samples: int = 20,
    name: str = "host_speed",
) -> None:
    rows, third = [], steps // 3
    for game in games:
        with Game(game) as opened:
            visits, times = play_randomly(opened), [cpu_seconds()]
            for _ in range(3):
                sampled = list(itertools.islice(visits, 0, third, third // samples))
                times.append(cpu_seconds())
            commands = opened.counts["commands"] / steps
        thirds = [1000 * (end - start) / third for start, end in itertools.pairwise(times)]
        figures = {"ms": sum(thirds) / 3, "ms_by_third": thirds, "commands": commands}
        rows.append({"game": game, **figures, **against_exact(game, sampled)})
        print(rows[-1], flush=True)
    record(name, steps=steps, per_step=rows)


if __name__ == "__main__":
    tyro.cli(main)
