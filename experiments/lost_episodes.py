"""What explaining costs, and how repairs of real losses compare with an exhaustive search.

python experiments/lost_episodes.py FOLDER STORY... takes the cooking episodes that `hexjax evaluate
--out FOLDER` lost, and each story's walkthrough among idle commands, less one of its last moves.
"""

import random
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import tyro
from recording import record

from hexjax.explain import explain_run
from hexjax.explain.records import TRAJECTORIES, EpisodeRecord, as_line, read_episodes
from hexjax.games import Game
from hexjax.games.commands import direction_of
from hexjax.worlds import find_world
from hexjax.worlds.cooking import rules
from runjax.devices import prepare_process
from runjax.timing import cpu_seconds

LONGEST, BATCH = 101, 256
IDLE = ("score", "check surroundings", "what now")  # these take no turn


def exhaustive_search(game: str) -> Callable[[EpisodeRecord], int]:
    """Gives the most points that an episode earns, unbeaten, after any one edit."""
    env = find_world(game)
    assert env
    reset, step = jax.jit(env.reset), jax.jit(env.step)

    @jax.jit
    def points(opening: rules.State, actions: jax.Array) -> jax.Array:
        def play(own: jax.Array) -> rules.State:
            return jax.lax.scan(lambda now, a: (rules.step(now, a), None), opening, own)[0]

        ends = jax.vmap(play)(actions)
        return (ends.score * ~ends.is_lost).max()

    def search(episode: EpisodeRecord) -> int:
        played = [env.encode(each["command"]) for each in episode["steps"]]
        state, timestep = reset(jax.random.key(episode["emulator_seed"]))
        opening, edited = state, []
        for at, action in enumerate(played):
            valid = [[row] for row in np.asarray(timestep.valid_actions) if row[0] >= 0]
            edited += [played[:at] + new + played[at + n :] for new in [[], *valid] for n in (0, 1)]
            state, timestep = step(state, action)
        actions = np.full((-(-len(edited) // BATCH) * BATCH, LONGEST, 3), -1, np.int32)
        for row, own in zip(actions, edited, strict=False):
            row[: len(own)] = own or -1
        return max(int(points(opening, some)) for some in actions.reshape(-1, BATCH, LONGEST, 3))

    return search


def transcript(story: str, length: int) -> list[str]:
    with Game(story, valid_actions="off") as game:
        commands = game.walkthrough()[: length * 4 // 5]
    del commands[[at for at, each in enumerate(commands) if direction_of(each)][-10]]
    rng = random.Random(0)
    while len(commands) < length:
        commands.insert(rng.randrange(len(commands)), rng.choice(IDLE))
    return commands


def seconds(story: str, length: int) -> float:
    commands, start = transcript(story, length), cpu_seconds()
    explain_run(story, commands=commands)
    return round(cpu_seconds() - start, 1)


def main(folder: Path, stories: list[str], /, long: str = "spirit", searched: int = 10) -> None:
    """`long` has 800 commands of walkthrough; so many defeats are `searched` exhaustively."""
    prepare_process()
    times = {story: seconds(story, 100) for story in stories}
    scaling = {length: seconds(long, length) for length in (100, 1000)}
    print(times, scaling, flush=True)
    lost = [each for each in read_episodes(folder / TRAJECTORIES) if each["end"] != "victory"][:100]
    with tempfile.TemporaryDirectory() as copy:
        (Path(copy) / TRAJECTORIES).write_bytes(b"".join(map(as_line, lost)))
        start = cpu_seconds()
        found = {each["episode"]: each["score"] for each in explain_run(copy).repairs}
        cooking = {"episodes": len(lost), "cpu_seconds": round(cpu_seconds() - start)}
    cooking["mean_steps"] = round(statistics.mean(len(each["steps"]) for each in lost))
    defeats = [number for number, each in enumerate(lost) if each["end"] == "defeat"]
    cooking |= {"defeats": len(defeats), "defeats_repaired": len(found.keys() & defeats)}
    print(cooking, flush=True)
    search = exhaustive_search(lost[0]["game"])
    record(
        "lost_episodes",
        transcripts={"median": statistics.median(times.values()), "cpu_seconds": times},
        scaling={"story": long, "cpu_seconds": scaling},
        cooking=cooking,
        points_played_repaired_best=[
            f"{lost[n]['score']} {found.get(n)} {search(lost[n])}" for n in defeats[-searched:]
        ],
    )


if __name__ == "__main__":
    tyro.cli(main)
