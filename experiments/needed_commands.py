"""Along walkthroughs, how often the valid actions offer the effect that is needed next.

    python experiments/needed_commands.py [--games NAME ...] [--steps 50] [--hidden]

A command is needed if it changes the world otherwise than waiting would. With --hidden, the game is
a copy with one byte added, so that Jericho does not know it and everything is worked out from the
story. The effects and the true score always come from the original, as Jericho sees it.
"""

import tempfile
from pathlib import Path
from typing import Any

import tyro
from recording import record

from hexjax.games import Game, Observation, list_games
from hexjax.games.catalogue import jericho_games
from hexjax.games.records import Outcome, Plan, Try
from hexjax.games.walkthroughs import play_walkthrough


def outcomes(seen: Observation, commands: list[str]) -> Plan[list[Outcome]]:
    return (yield Try(seen.state, seen.score, commands))


def follow(original: Game, game: Game, steps: int) -> dict[str, Any]:
    path, seen = play_walkthrough(original), game.start(original.info.default_seed)
    before, needed, missed = next(path), 0, []
    follows_score = seen.score == before.score
    for _, after in zip(range(steps), path, strict=False):
        offered = ["wait", *(action.command for action in game.valid_actions(seen))]
        waited, *others = original.run([outcomes(before, offered)])[0]
        if after.world not in (before.world, waited.world):
            needed += 1
            missed += [after.command] * all(other.world != after.world for other in others)
        before, seen = after, game.step(seen, after.command or "")
        follows_score &= seen.score == after.score
    return {"follows_score": follows_score, "needed": needed, "missed": missed}


def main(games: tuple[str, ...] = (), steps: int = 50, hidden: bool = False) -> None:
    rows = []
    for game in games or [g.name for g in list_games() if g.path and g.name in jericho_games()]:
        with Game(game, valid_actions="off") as original, tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / original.story.path.name
            copy.write_bytes(original.story.data + b"\0" * hidden)
            with Game(copy) as opened:
                rows.append({"game": game, **follow(original, opened, steps)})
        print(rows[-1], flush=True)
    needed, missed = sum(row["needed"] for row in rows), sum(len(row["missed"]) for row in rows)
    print(f"{needed - missed} of {needed} offered")
    name = "needed_commands" + "_hidden" * hidden
    record(name, steps=steps, hidden=hidden, offered=1 - missed / needed, games=rows)


if __name__ == "__main__":
    tyro.cli(main)
