"""The graph that is read from TextWorld's prose, against TextWorld's own facts.

python experiments/textworld_graph.py cooking GAMES

GAMES is a folder of what `tw-make` wrote. TextWorld plays by each .json, partly at random and
partly with commands that it would not offer. The extractor gets a copy of the .z8 alone.
"""

import collections
import random
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import textworld
import tyro
from recording import record

from hexjax.games import Game
from hexjax.knowledge import play

Fact = tuple[str, str, str]
SIDES = ("north", "south", "east", "west")
STATES = ("open", "closed", "sliced", "diced", "chopped", "fried", "roasted", "grilled", "burned")
VERBS = (
    *("take _", "take _ from _", "drop _", "put _ on _", "insert _ into _", "examine _", "go _"),
    *("open _", "close _", "eat _", "drink _", "cook _ with _", "prepare meal"),
    *(f"{verb} _ with knife" for verb in ("slice", "dice", "chop")),
)


class Witness:
    """Keeps track of which of TextWorld's facts a player has seen."""

    def __init__(self) -> None:
        self.room, self.has_read = "", False
        self.seen: set[str] = set()
        self.walked: set[frozenset[str]] = set()

    def facts(self, state: Any) -> set[Fact]:
        """Things change only before the player's eyes, so what was seen of them still holds."""
        true = collections.defaultdict(list)
        for fact in state.facts:
            true[fact.name].append(tuple(each.name.lower() for each in fact.arguments))
        place = {thing: (how, at) for how in ("at", "in", "on") for thing, at in true[how]}
        rooms = {thing: place.get(at, (how, at))[1] for thing, (how, at) in place.items()}
        self.walked.add(frozenset((self.room, room := rooms.pop("p"))))
        self.room, self.has_read = room, self.has_read or "Ingredients:" in state.feedback
        shut = {name for (name,) in true["closed"] + true["locked"]}
        self.seen |= {room, *(door for at, door, _ in true["link"] if at == room)}
        self.seen |= {x for x, at in rooms.items() if at in (room, "i") and place[x][1] not in shut}

        facts = {("you", "in", room)}
        for thing in self.seen & rooms.keys():
            how, at = place[thing]
            if at == "i":
                facts.add(("you", "have", thing))
            elif at != "recipe":
                facts |= {(thing, "in", rooms[thing]), (thing, how.replace("at", "in"), at)}
        doors = {(at, to): door for at, door, to in true["link"]}
        existing = {*doors.values(), *(name for fact in facts for name in fact[::2])}
        states = {(name, state) for state in STATES for (name,) in true[state]}
        states |= {(name, "raw") for (name,) in true["needs_cooking"]}
        states |= {(name, "closed") for name in shut}
        for name, state in states:
            is_hidden = state in ("fried", "roasted", "grilled") and (name, "burned") in states
            if name in existing & self.seen and not is_hidden:
                facts.add((name, "is", state))
        for side in SIDES:
            for to, at in true[f"{side}_of"]:
                if at in self.seen:
                    facts.add((to if frozenset((at, to)) in self.walked else "exit", side, at))
                    facts |= {(doors[at, to], side, at)} if (at, to) in doors else set()
        for food, ingredient in true["base"] if self.has_read else ():
            facts.add(("meal", "needs", food))
            facts |= {(food, "needs", state) for name, state in states if name == ingredient}
        return facts


def witnessed(story: Path, rng: random.Random, steps: int) -> Iterator[tuple[str, set[Fact]]]:
    """Each command and the facts after it: some of the walkthrough, and then random commands."""
    asked = textworld.EnvInfos(facts=True, admissible_commands=True, extras=["walkthrough"])
    env, witness = textworld.start(str(story), asked), Witness()
    state = env.reset()
    solution = state.get("extra.walkthrough") or []
    solution = solution[: rng.randint(0, 3 * len(solution) // 2)]
    yield "", witness.facts(state)
    for step in range(steps):
        if step < len(solution):
            command = solution[step]
        elif rng.random() < 0.6:
            command = rng.choice(state.admissible_commands)
        else:
            names = sorted(witness.seen) + list(SIDES)
            verb, *rests = rng.choice(VERBS).split("_")
            command = verb + "".join(rng.choice(names) + rest for rest in rests)
        state, _, done = env.step(command)
        yield command, witness.facts(state)
        if done:
            break
    env.close()


def compared(story: Path, episodes: int, steps: int) -> Iterator[tuple[set[Fact], set[Fact]]]:
    """What is believed and what is true, at each step."""
    rng = random.Random(story.name)
    with (
        tempfile.TemporaryDirectory() as folder,
        Game(shutil.copy(story, folder), valid_actions="off") as game,
    ):
        for _ in range(episodes):
            commands, truths = zip(*witnessed(story, rng, steps), strict=True)
            for turn, truth in zip(play(game, commands[1:]), truths, strict=True):
                # A lock shows only when it is tried, so no truth says who has seen it.
                unscored = ("locked", "unlocked", "interactable")
                yield {fact for fact in turn.graph.triples() if fact[2] not in unscored}, truth


def score(steps: Iterable[tuple[set[Fact], set[Fact]]]) -> dict[str, Any]:
    counts: collections.Counter[str] = collections.Counter()
    wrong: collections.Counter[str] = collections.Counter()
    for believed, true in steps:
        wrong.update("extra: " + " ".join(fact) for fact in believed - true)
        wrong.update("missed: " + " ".join(fact) for fact in true - believed)
        right = len(believed & true)
        counts.update(steps=1, exact=believed == true, right=right)
        counts.update(believed=len(believed), true=len(true))
    return {
        "steps": counts["steps"],
        "facts": counts["true"],
        "precision": counts["right"] / counts["believed"],
        "recall": counts["right"] / counts["true"],
        "exact_steps": counts["exact"],
        "commonest_mistakes": dict(wrong.most_common(5)),
    }


def main(name: str, games: Path, /, episodes: int = 2, steps: int = 100) -> None:
    """Scores each subfolder of `games`, and all together."""
    stories, played = sorted(games.rglob("*.z8")), collections.defaultdict(list)
    for story in stories:
        played[story.parent.name] += compared(story, episodes, steps)
    record(
        f"textworld_graph_{name}",
        games=[story.name for story in stories],
        episodes_a_game=episodes,
        overall=score(step for some in played.values() for step in some),
        folders={folder: score(some) for folder, some in played.items()},
    )


if __name__ == "__main__":
    tyro.cli(main)
