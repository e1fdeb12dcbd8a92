"""Random commands, spread over every game at hand, neither hang nor write a file."""

import random
import string

import psutil
import pytest

from hexjax.games import Game, list_games
from hexjax.games.commands import fill

DANGEROUS = ("save", "script", "restore", "transcript", "recording", "on", "yes", "again", "quit")


def random_command(info, seen, rng):
    words = [thing.word for thing in seen.things] * 100 + [*info.dictionary]
    kind = rng.random()
    if kind < 0.25:
        return rng.choice(["n", "s", "e", "w", "u", "d", "ne", "sw", "in", "out", "take all"])
    if kind < 0.65:
        return fill(rng.choice(info.templates), rng.choices(words, k=2))
    if kind < 0.85:
        return " ".join(rng.choices(info.dictionary, k=rng.randint(1, 4)))
    if kind < 0.95:
        return rng.choice([" ", ". ", ", "]).join([rng.choice(words), rng.choice(DANGEROUS)])
    return "".join(rng.choices(string.printable + "é\0", k=rng.choice([0, 3, 30, 250])))


@pytest.mark.parametrize(
    "total",
    [pytest.param(1000, marks=pytest.mark.slow), pytest.param(100_000, marks=pytest.mark.soak)],
)
def test_random_commands(total, tmp_path, monkeypatch):
    paths = [game.path for game in list_games() if game.path]
    folders = {path.parent for path in paths}
    before = {file: file.stat().st_mtime_ns for folder in folders for file in folder.iterdir()}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    played = stopped = 0
    for path in paths:
        rng = random.Random(path.name)
        with Game(path, valid_actions="off") as game:
            seen = game.start()
            for _ in range(-(-total // len(paths))):
                seen = game.step(seen, random_command(game.info, seen, rng))
                played += not seen.error
                if seen.done:
                    seen = game.start(rng.randrange(1000))
            worker = psutil.Process(game._pool.workers[0].process.pid)
            assert [file for file in worker.open_files() if getattr(file, "mode", "") != "r"] == []
            stopped += game.counts["watchdog"]
    print(f"{len(paths)} games: {played:,} commands played, and {stopped} stopped by the watchdog")
    assert played > 0.8 * total
    assert list(tmp_path.iterdir()) == []
    assert before == {f: f.stat().st_mtime_ns for folder in folders for f in folder.iterdir()}
