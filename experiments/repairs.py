"""How often the search finds planted mistakes, and wins back what they cost.

python experiments/repairs.py GAME... takes the start of each game's solution, strews it with idle
and unparsed commands, and plants one mistake or two, each of which lowers the points by itself,
and not merely by shifting the random numbers. A story's repair is checked in plain Jericho.
"""

import collections
import dataclasses
import itertools
import random
import statistics
import warnings
from collections.abc import Iterator

import jericho
import tyro
from recording import record

from hexjax.explain.causes.blame import blame
from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Script
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.replay import Replayer
from hexjax.explain.sources import play_commands
from hexjax.explain.trajectories import Trajectory
from hexjax.games import Game
from hexjax.knowledge import extract_by_rules
from hexjax.opening import open_game
from runjax.timing import cpu_seconds

LENGTH, BUDGET = 80, 20_000  # with the noise, 100 commands; and their default budget
TRIES = 30
KINDS = ("omitted", "harmful", "wrong word", "wrong order")
NOISE = ("look", "inventory", "examine me", "check surroundings", "look around carefully")
NOISE += ("what now", "use item", "explore the area", "take the treasure", "go back")
WRONG_VERBS = ("use", "grab", "activate", "operate", "examine", "touch")
WRONG_NOUNS = ("item", "object", "thing", "device")


def play(script: Script, edits: Edits = ()) -> Playthrough:
    return script.replayer.run([script.play(edits)])[0]


def solution(replayer: Replayer, seed: int) -> list[str]:
    """The walkthrough; or else what a search of the valid actions finds, a point at a time."""
    if commands := replayer.game.walkthrough():
        return commands[:LENGTH]
    game, seen = replayer.game, replayer.start(seed)
    frontier, known = [(seen, commands)], {seen.world}
    while frontier and not seen.ending:
        here, path = frontier.pop(0)
        actions = [action.command for action in game.valid_actions_all([here])[0]]
        actions = [
            each for each in actions if not each.startswith(("drop", "put", "insert", "close"))
        ]
        for action, after in zip(
            actions, game.step_all([here] * len(actions), actions), strict=True
        ):
            if after.score > seen.score and after.ending in (None, "victory"):
                seen, commands = after, [*path, action]
                frontier = [(seen, commands)]
                break
            if not after.ending and after.world not in known and len(known) < 2000:
                known.add(after.world)
                frontier.append((after, [*path, action]))
    return commands


def with_noise(clean: Script, rng: random.Random) -> Script:
    """A command of noise for every four, wherever it costs no points."""
    script, whole = clean, play(clean).points
    for _ in range(len(clean.commands) // 4):
        edit = Edit("insert", rng.randrange(len(script.commands)), rng.choice(NOISE))
        noisier = Script(script.replayer, script.opening, edit.apply(script.commands))
        script = noisier if play(noisier).points == whole else script
    return script


def spoiler(script: Script, played: Playthrough, kind: str, rng: random.Random) -> Edits:
    steps = [at for at, turn in enumerate(played.own) if turn.command not in ("", *NOISE)]
    place = rng.randrange(len(steps) - 1)
    step, (before, command, _) = steps[place], played.own[steps[place]]
    if kind == "omitted":
        return (Edit("delete", step, command),)
    if kind == "wrong order":
        return Edit("delete", step, command), Edit("insert", steps[place + 1] + 1, command)
    if kind == "harmful":
        (valid,) = script.replayer.game.valid_actions_all([script.replayer.observe(before)])
        return (Edit("insert", step, rng.choice(valid).command),) if valid else ()
    verb, *rest = command.split()
    wordings = [rng.choice(WRONG_VERBS), *rest], [verb, *rest[:-1], rng.choice(WRONG_NOUNS)]
    return (Edit("replace", step, " ".join(rng.choice(wordings))),) if rest else ()


def spoilt(script: Script, kinds: list[str], rng: random.Random) -> list[str] | None:
    played, edits = play(script), list[Edit]()
    pinned = dataclasses.replace(script, luck=[turn.before for turn in played.own])
    for kind in kinds:
        for _ in range(TRIES):
            new = spoiler(script, played, kind, rng)
            is_apart = {edit.step for edit in new}.isdisjoint(edit.step for edit in edits)
            if is_apart and all(
                play(each, new).points < played.points for each in (script, pinned)
            ):
                edits += new
                break
        else:
            return None
    if play(script, tuple(edits)).points >= played.points:
        return None
    commands = list(script.commands)
    for edit in sorted(edits, key=lambda edit: -edit.step):
        commands = edit.apply(commands)
    return commands


def jericho_score(game: Game, commands: list[str]) -> int:
    (env := jericho.FrotzEnv(str(game.story.path))).reset()
    for command in commands:
        if env.step(command)[2]:
            break
    return env.get_score()


def cases(name: str, count: int, rng: random.Random, kinds: Iterator[str]) -> Iterator[dict]:
    with open_game(name) as game:
        replayer, script = Replayer(game), None
        for number in range(count):
            is_story = isinstance(game, Game)
            seed = game.default_seed if is_story else rng.randrange(10**6)
            if not (script and is_story):
                script = with_noise(
                    Script(replayer, replayer.opening(seed), solution(replayer, seed)), rng
                )
            planted = [next(kinds), *[rng.choice(KINDS)] * (number % 2)]
            if len(script.commands) < 2 or not (commands := spoilt(script, planted, rng)):
                continue
            start = cpu_seconds()
            trajectory = Trajectory.of(
                play_commands(game, extract_by_rules, commands, seed), script.opening.score
            )
            (recording,) = replayer.run([Recording.record(replayer, trajectory)])
            repair = blame(recording, 0, BUDGET).repair
            seconds = round(cpu_seconds() - start, 1)
            is_false = (
                repair and is_story and jericho_score(game, repair["commands"]) != repair["score"]
            )
            yield {
                "game": game.name,
                "planted": "+".join(planted),
                "whole": play(script).points,
                "spoilt": trajectory.score,
                "repaired": repair["score"] if repair else trajectory.score,
                "told": len(repair["mistakes"]) if repair else 0,
                "false": bool(is_false),
                "cpu_seconds": seconds,
            }


def main(games: list[str], /, each: int = 4, seed: int = 1, name: str = "repairs") -> None:
    """Each game gives up to `each` cases, with one mistake and two by turns."""
    warnings.simplefilter("ignore")
    rows, rng = [], random.Random(seed)
    kinds = (kind for kind in itertools.cycle(KINDS) for _ in range(2))
    for row in (row for game in games for row in cases(game, each, rng, kinds)):
        print(*row.values(), flush=True)
        rows.append(row)
    groups = collections.defaultdict(list)
    for row in rows:
        for group in ["two"] if "+" in row["planted"] else ["one", row["planted"]]:
            groups[group].append(row["repaired"] >= row["whole"])
    times = [row["cpu_seconds"] for row in rows]
    checks = {"claims": sum(row["told"] > 0 for row in rows)}
    checks["false_claims"] = sum(row["false"] for row in rows)
    record(
        name,
        seed=seed,
        won_back={group: f"{sum(wins)} of {len(wins)}" for group, wins in groups.items()},
        **(checks if any(not row["game"].startswith("cooking") for row in rows) else {}),
        cpu_seconds={"median": statistics.median(times), "most": max(times)},
        rows=[" ".join(map(str, row.values())) for row in rows],
    )


if __name__ == "__main__":
    tyro.cli(main)
