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
from typing import NamedTuple

import jericho
import tyro
from recording import record

from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Script
from hexjax.explain.causes.repairs import find_repair
from hexjax.explain.causes.replay import Replayer
from hexjax.games import Game, Playable
from hexjax.opening import open_game
from runjax.timing import cpu_seconds

LENGTH = 80  # with the noise, 100 commands
BUDGET = 15_000
TRIES = 20
KINDS = ("omitted", "harmful", "wrong word", "wrong order")
NOISE = ("look", "inventory", "examine me", "check surroundings", "look around carefully")
NOISE += ("what now", "use item", "explore the area", "take the treasure", "go back")
WRONG_VERBS = ("use", "grab", "activate", "operate", "examine", "touch")
WRONG_NOUNS = ("item", "object", "thing", "device")
HARMS = ("drop", "close", "take", "open", "eat", "turn off", "push", "attack", "remove")
WAYS = ("north", "south", "east", "west", "up", "down")


class Case(NamedTuple):
    seed: int
    kinds: list[str]
    edits: Edits
    places: list[int]
    """Of the mistakes, in the commands."""
    commands: list[str]
    points: int
    world: int
    """With `points`, how it ends without them."""


def solution(game: Playable, seed: int) -> list[str]:
    """The walkthrough; or else what a search of the valid actions finds, a point at a time."""
    if commands := game.walkthrough():
        return commands[:LENGTH]
    seen = game.start(seed)
    frontier, known = [(seen, commands)], {seen.world}
    while frontier and not seen.ending:
        here, path = frontier.pop(0)
        actions = [action.command for action in game.valid_actions_all([here])[0]]
        actions = [a for a in actions if not a.startswith(("drop", "put", "insert", "close"))]
        afters = game.step_all([here] * len(actions), actions)
        for action, after in zip(actions, afters, strict=True):
            if after.score > seen.score and after.ending in (None, "victory"):
                seen, commands = after, [*path, action]
                frontier = [(seen, commands)]
                break
            if not after.ending and after.world not in known and len(known) < 2000:
                known.add(after.world)
                frontier.append((after, [*path, action]))
    return commands


def end_of(script: Script, edits: Edits = ()) -> int:
    """The game's own score."""

    def plan():
        frame = script.opening
        for step in range(len(script.commands) + 1):
            frame = (yield from script.step(frame, step, edits))[-1].after
        return frame.score

    return script.replayer.run([plan()])[0]


def with_noise(script: Script, rng: random.Random) -> Script:
    """A command of noise for every four, wherever it costs no points."""
    whole = end_of(script)
    for _ in range(len(script.commands) // 4):
        edit = Edit("insert", rng.randrange(len(script.commands)), rng.choice(NOISE))
        if end_of(script, (edit,)) == whole:
            script = dataclasses.replace(script, commands=edit.apply(script.commands))
    return script


def spoiler(script: Script, played: Playthrough, kind: str, rng: random.Random) -> Edits:
    steps = [at for at, turn in enumerate(played.own) if turn.command not in ("", *NOISE)]
    place = rng.randrange(len(steps) - 1)
    step, turn = steps[place], played.own[steps[place]]
    if kind == "omitted":
        return (Edit("delete", step, turn.command),)
    if kind == "wrong order":
        return Edit("delete", step, turn.command), Edit(
            "insert", steps[place + 1] + 1, turn.command
        )
    if kind == "harmful":
        game, seen = script.replayer.game, script.replayer.observe(turn.before)
        tried = [*WAYS, *(f"{verb} {thing.word}" for thing in seen.things for verb in HARMS)]
        tried = tried if game.templates else [a.command for a in game.valid_actions_all([seen])[0]]
        idle, *afters = game.try_all([seen] * (len(tried) + 1), [game.idle, *tried])
        deeds = [c for c, after in zip(tried, afters, strict=True) if after.world != idle.world]
        return (Edit("insert", step, rng.choice(deeds)),) if deeds else ()
    verb, *rest = turn.command.split()
    wordings = [rng.choice(WRONG_VERBS), *rest], [verb, *rest[:-1], rng.choice(WRONG_NOUNS)]
    return (Edit("replace", step, " ".join(rng.choice(wordings))),) if rest else ()


def plant(script: Script, played: Playthrough, kinds: list[str], rng: random.Random) -> list[Edits]:
    """A mistake of each kind, or none."""
    pinned = dataclasses.replace(script, luck=[turn.before for turn in played.own])
    mistakes, whole = list[Edits](), played.end.score
    for kind in kinds:
        taken = {edit.step for edits in mistakes for edit in edits}
        for new in (spoiler(script, played, kind, rng) for _ in range(TRIES)):
            is_apart = taken.isdisjoint(edit.step for edit in new)
            if new and is_apart and all(end_of(each, new) < whole for each in (script, pinned)):
                mistakes.append(new)
                break
        else:
            return []
    return mistakes if not mistakes[1:] or end_of(script, sum(mistakes, ())) < whole else []


def cases(game: Playable, wanted: Iterator[list[str]], rng: random.Random) -> Iterator[Case]:
    """A world draws a new game for every four cases."""
    replayer, is_story = Replayer(game), isinstance(game, Game)
    for number, kinds in enumerate(wanted):
        if not number or not (is_story or number % 4):
            seed = game.default_seed if is_story else rng.randrange(10**6)
            script = with_noise(Script(replayer, replayer.opening(seed), solution(game, seed)), rng)
            (played,) = replayer.run([script.play()])
        if len(script.commands) > 1 and (mistakes := plant(script, played, kinds, rng)):
            commands, edits = list(script.commands), sum(mistakes, ())
            for edit in sorted(edits, key=lambda edit: -edit.step):
                commands = edit.apply(commands)
            shifts = [(e.step, (e.kind == "insert") - (e.kind == "delete")) for e in edits]
            firsts = [mistake[0].step for mistake in mistakes]
            places = [at + sum(by for step, by in shifts if step < at) for at in firsts]
            yield Case(seed, kinds, edits, places, commands, played.points, played.end.world)


def jericho_score(game: Game, commands: list[str]) -> int:
    (env := jericho.FrotzEnv(str(game.story.path))).reset()
    for command in commands:
        if env.step(command)[2]:
            break
    return env.get_score()


def outcome(game: Playable, case: Case) -> dict:
    """A repair *names* the mistakes if it has an edit within two steps of each, or if the world
    ends exactly as it does without them."""
    replayer, start = Replayer(game), cpu_seconds()
    script = Script(replayer, replayer.opening(case.seed), case.commands)
    (original,), most = replayer.run([script.play()]), replayer.start(case.seed).max_score
    (repair,) = replayer.run([find_repair(script, original, BUDGET, most)])
    played = repair.played
    seconds, commands = cpu_seconds() - start, [turn.command for turn in played.turns]
    is_near = all(any(abs(e.step - at) <= 2 for e in played.edits) for at in case.places)
    is_checked = repair.mistakes and isinstance(game, Game)
    return {
        "game": game.name,
        "planted": "+".join(case.kinds),
        "points": f"{original.points}/{played.points}/{case.points}",
        "told": len(repair.mistakes),
        "won_back": played.points >= case.points,
        "named": played.points >= case.points and (is_near or played.end.world == case.world),
        "holds": jericho_score(game, commands) == played.end.score if is_checked else None,
        "cpu_seconds": round(seconds, 1),
        "edits": f"{_listed(case.edits)} / {_listed(played.edits)}",
    }


def _listed(edits: Edits) -> str:
    return ", ".join(f"{kind} {step} {command}" for kind, step, command in edits)


def main(
    games: list[str], /, ones: int = 8, twos: int = 4, seed: int = 1, name: str = "repairs"
) -> None:
    """Each game gives up to `ones` cases with one mistake, and `twos` with two."""
    warnings.simplefilter("ignore")
    rows, rng, kinds = [], random.Random(seed), itertools.cycle(KINDS)
    for each in games:
        wanted = ([next(kinds), *[rng.choice(KINDS)] * (n >= ones)] for n in range(ones + twos))
        with open_game(each) as game:
            for case in cases(game, wanted, rng):
                rows.append(outcome(game, case))
                print(*rows[-1].values(), flush=True)
    groups = collections.defaultdict(list)
    for row in rows:
        for group in ["two"] if "+" in row["planted"] else ["one", row["planted"]]:
            groups[group].append(row)

    def tally(field: str, some: list[dict]) -> str:
        known = [row[field] for row in some if row[field] is not None]
        return f"{sum(known)} of {len(known)}"

    times = [row["cpu_seconds"] for row in rows]
    record(
        name,
        seed=seed,
        **{
            f: {name: tally(f, some) for name, some in groups.items()}
            for f in ("won_back", "named")
        },
        holds_in_jericho=tally("holds", rows),
        cpu_seconds={"median": statistics.median(times), "most": max(times)},
        rows=[" ".join(map(str, row.values())) for row in rows],
    )


if __name__ == "__main__":
    tyro.cli(main)
