"""How often the first repair wins back what one wrong command cost.

python experiments/repairs.py FOLDER takes the first 100 commands of each game's walkthrough, and
spoils them at random: by leaving out a command, or putting in a valid action, that lowers the
score. Every score is checked in plain Jericho.
"""

import functools
import itertools
import random
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path

import jericho
import tyro
from recording import record

import hexjax
from hexjax.explain import explain_episode
from hexjax.explain.causes.edits import Edit
from hexjax.games.catalogue import find_games
from runjax.timing import cpu_seconds

LENGTH = 100
TRIES = 32  # edits, of which one must lower the score


@functools.lru_cache(1)
def plain(story: Path) -> jericho.FrotzEnv:
    return jericho.FrotzEnv(str(story))


def jericho_score(story: Path, commands: list[str]) -> int:
    (env := plain(story)).reset()
    for command in commands:
        if env.step(command)[2]:
            break
    return env.get_score()


def spoilers(story: Path, commands: list[str], kind: str, rng: random.Random) -> Iterator[Edit]:
    steps = rng.sample(range(len(commands)), len(commands))
    if kind == "delete":
        yield from (Edit("delete", step, commands[step]) for step in steps)
        return
    with hexjax.Game(story, thoroughness=0) as game:
        seen = [game.start()]
        for command in commands:
            seen.append(game.step(seen[-1], command))
        for step in steps:
            for action in rng.sample(valid := game.valid_actions(seen[step]), min(len(valid), 4)):
                yield Edit("insert", step, action.command)


def cases(story: Path, rounds: int, seed: int) -> Iterator[tuple[list[str], Edit, int, int]]:
    """The spoilt commands, the edit that spoilt them, and the scores before and after it."""
    commands = plain(story).get_walkthrough()[:LENGTH]
    whole, rng = jericho_score(story, commands), random.Random(f"{story.stem} {seed}")
    for kind in ("delete", "insert") * rounds:
        for edit in itertools.islice(spoilers(story, commands, kind, rng), TRIES):
            if (score := jericho_score(story, edit.apply(commands))) < whole:
                yield edit.apply(commands), edit, whole, score
                break


def main(folder: Path, /, rounds: int = 1, seed: int = 1) -> None:
    """Each round has one case of each kind for each game."""
    warnings.simplefilter("ignore")
    rows = []
    for story in find_games([folder]):
        for commands, edit, whole, score in cases(story, rounds, seed):
            start = cpu_seconds()
            repairs = explain_episode(story, 0, commands=commands).repairs
            seconds = round(cpu_seconds() - start, 1)
            edited = (Edit(r["edit"], r["step"], r["command"]).apply(commands) for r in repairs)
            scores = [jericho_score(story, each) for each in edited]
            rows.append(
                {"game": story.stem, "spoilt_by": " ".join(map(str, edit)), "whole": whole}
                | {"spoilt": score, "repaired": scores[0] if scores else score}
                | {"claims": len(scores), "cpu_seconds": seconds}
                | {
                    "false_claims": sum(
                        r["score"] != s for r, s in zip(repairs, scores, strict=True)
                    )
                }
            )
            print(rows[-1], flush=True)
    times = [row["cpu_seconds"] for row in rows]
    record(
        "repairs",
        seed=seed,
        won_back=sum(row["repaired"] >= row["whole"] for row in rows),
        cases=len(rows),
        claims=sum(row["claims"] for row in rows),
        false_claims=sum(row["false_claims"] for row in rows),
        cpu_seconds={"median": statistics.median(times), "most": max(times)},
        rows=[" ".join(map(str, row.values())) for row in rows],
    )


if __name__ == "__main__":
    tyro.cli(main)
