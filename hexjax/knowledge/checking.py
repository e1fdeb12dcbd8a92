"""How far the score, rooms, things and valid actions can be trusted in a game."""

import collections
import dataclasses
import random
import re
import time
from pathlib import Path

from hexjax.games import Game, Observation
from hexjax.games.commands import DIRECTIONS, SLOT, fill
from hexjax.games.description import Description
from hexjax.games.records import Plan, Try
from hexjax.knowledge.rules import DARKNESS, room_of
from hexjax.knowledge.truth import read_truth, words_of
from runjax import UserError

_RANDOM_COMMANDS = 60  # in each state
_MIN_STEPS, _MAX_STEPS = 30, 400
_TRUSTED = 0.9
_MEASURES = {
    "score": "states where the game's own reply to `score` gives the score that is read",
    "rooms": "lit states with a room title that changes only when the player moves",
    "things": "things in the graph whose noun is in the name of one of the story's objects",
    "things found": "objects of the room that its text names, and that the graph has",
    "valid actions": "effects of random commands, and of the solution's, that were offered",
}
_Check = tuple[str, bool, str]  # the measure, whether it was right, and the case


@dataclasses.dataclass(frozen=True)
class Measure:
    name: str
    right: int
    total: int
    """0 if the game gave nothing to check it by."""
    meaning: str
    mistakes: tuple[str, ...]
    """A few examples."""

    @property
    def verdict(self) -> str:
        if not self.total:
            return "not checked"
        return "good" if self.right >= _TRUSTED * self.total else "doubtful"


@dataclasses.dataclass(frozen=True)
class GameCheck:
    game: str
    steps: int
    sources: dict[str, str]
    """Where the templates, the score and the endings come from."""
    measures: tuple[Measure, ...]

    def __str__(self) -> str:
        lines = [f"{self.game}, over {self.steps} steps"]
        lines += [f"  {part}: {source}" for part, source in self.sources.items()]
        for measure in self.measures:
            lines += ["", f"{measure.name.capitalize()}: {measure.verdict}"]
            if measure.total:
                lines.append(f"  {measure.right} of {measure.total} {measure.meaning}")
            if measure.mistakes:
                lines.append(f"  missed, for example: {'; '.join(measure.mistakes)}")
        return "\n".join(lines)


def check_game(game: str | Path, seconds: float = 5.0, seed: int = 0) -> GameCheck:
    """Plays for a while, and compares what hexjax reads with what the game itself says and holds.

    It follows the game's solution if there is one, and else plays valid actions at random.
    """
    if not seconds > 0:
        raise UserError(f"seconds must be above 0, got {seconds}")
    results: dict[str, list[tuple[bool, str]]] = collections.defaultdict(list)
    with Game(game) as opened:
        rng, solution, steps = random.Random(seed), iter(opened.walkthrough()), 0
        before = seen = opened.start()
        deadline = time.monotonic() + seconds
        while steps < _MIN_STEPS or (steps < _MAX_STEPS and time.monotonic() < deadline):
            command, offered, tried = next(solution, None), [], []
            if not steps or time.monotonic() < deadline:  # the search costs far more than the rest
                offered = [action.command for action in opened.valid_actions(seen)]
                tried = ([command] if command else []) + _random_commands(opened, seen, rng)
            checks = opened.run_one(_check_by_play(seen, offered, tried, opened.follows_score))
            for name, is_right, case in (*checks, *_check_by_tree(opened, before, seen)):
                results[name].append((is_right, case))
            command = rng.choice(offered or [*DIRECTIONS]) if command is None else command
            before, seen, steps = seen, opened.step(seen, command), steps + 1
            if seen.done:
                before = seen = opened.start()
        measures = tuple(_measure(name, results[name]) for name in _MEASURES)
        return GameCheck(opened.name, steps, _sources(opened), measures)


def _measure(name: str, results: list[tuple[bool, str]]) -> Measure:
    mistakes = [case for is_right, case in results if not is_right]
    examples = tuple(dict.fromkeys(mistakes))[:4]
    return Measure(name, len(results) - len(mistakes), len(results), _MEASURES[name], examples)


def _sources(game: Game) -> dict[str, str]:
    completed, file = game.completed_description, f"{game.name}.toml"
    is_known, info = game.story.is_known, game.info
    templates = "Jericho" if game.story.bindings else "the story's grammar"
    given = game.description or Description()
    score = "Jericho" if is_known else "none found, so a win counts 1"
    if not game.follows_score:
        score = f"not followed; say how to read it in {file}"
    elif given.score:
        score = file
    elif completed.score_address or completed.score:
        score = "a variable of the story" if completed.score_address else "its reply to `score`"
    endings = "Jericho" if is_known else 'its closing words; unfamiliar ones count as "ended"'
    most = f"out of {info.max_score}" if info.max_score else "with no known maximum"
    return {
        "templates": f"{len(info.templates)}, from {file if completed.templates else templates}",
        "score": f"{score}, {most}",
        "endings": file if given.victory or given.death or given.defeat else endings,
    }


def _random_commands(game: Game, seen: Observation, rng: random.Random) -> list[str]:
    words = [thing.word for thing in seen.things]
    templates = [text for text in game.info.templates if text.count(SLOT) <= len(words)]
    picked = rng.choices(templates, k=_RANDOM_COMMANDS)
    return [fill(text, rng.sample(words, text.count(SLOT))) for text in picked]


def _check_by_play(
    seen: Observation, offered: list[str], tried: list[str], is_followed: bool
) -> Plan[list[_Check]]:
    stated, *listed = yield Try(seen.state, seen.score, ["score", "wait", *offered])
    outcomes = yield Try(seen.state, seen.score, tried)
    effects = {o.world: command for command, o in zip(tried, outcomes, strict=True) if not o.error}
    worlds = {outcome.world for outcome in listed}
    checks = [
        ("valid actions", world in worlds, command)
        for world, command in effects.items()
        if world not in (seen.world, listed[0].world)
    ]
    if seen.awaits == "command" and (
        number := re.search(r"(?<!\d)-?\d+(?!\d| turn| move)", stated.text)
    ):
        is_right = is_followed and int(number[0]) in (seen.score, stated.score)
        checks.append(("score", is_right, f"{seen.score} where it says {number[0]}"))
    return checks


def _check_by_tree(game: Game, before: Observation, seen: Observation) -> list[_Check]:
    """Checks the room and the things, as far as the object tree has a player and names."""
    tree, player, memory = game.info.objects, game.info.player, seen.state.memory
    title, last_title = room_of(seen.look)[0], room_of(before.look)[0]
    if not player or title == DARKNESS or seen.awaits != "command" or not seen.look:
        return []
    has_stayed = tree.room(memory, player) == tree.room(before.state.memory, player)
    is_steady = title == last_title or not has_stayed or last_title in (None, DARKNESS)
    checks = [("rooms", bool(title) and is_steady, title or seen.look.partition("\n")[0][:40])]
    if not tree.names[tree.room(memory, player)]:
        return checks
    known = {word for name in tree.names for word in words_of(name)}
    for thing in seen.things:
        checks.append(("things", not known.isdisjoint(words_of(thing.name)[-1:]), thing.name))
    believed = {word for thing in seen.things for word in words_of(thing.name)}
    truth = read_truth(game.info, seen, {})
    for item in (*truth.here, *truth.carried):
        checks.append(("things found", not believed.isdisjoint(words_of(item.name)), item.name))
    return checks
