"""What each rule of the explorer's search earns. docs/results.md has the table.

python experiments/explorer_rules.py --games zork1 balances deephome

A short search runs without one rule at a time. The teacher then plays its path under fresh seeds.
"""

import contextlib
from unittest import mock

import tyro
from recording import RESULTS, read, record, splice

import hexjax
from hexjax.explorer import chance, search, walking
from hexjax.explorer.command_finder import CommandFinder
from hexjax.explorer.exploration import Exploration
from hexjax.explorer.teacher import taught_scores
from runjax.tables import markdown_table

GAMES = ("zork1", "balances", "deephome")
INSTRUCTIONS, POLISHING_STEPS, EPISODES = 1_200_000_000, 20_000, 20


def plan_of(result):
    """A plan that asks the emulator for nothing."""
    yield from ()
    return result


def as_it_falls(_, here, __, command, ___):
    return (yield from chance.play(here, command)), 1.0


ALL = "all rules"
RULES = {
    "determinisation": (chance.Determiniser, "likeliest", as_it_falls),
    "weapons": (CommandFinder, "find_weapons", lambda *_: plan_of(False)),
    "avoiding the dark": (walking, "is_dark", lambda _: False),
    "the frontier": (search.Search, "_expand", lambda *_: plan_of(None)),
    "read words": (CommandFinder, "_try_words", lambda *_: plan_of(None)),
    "near misses": (CommandFinder, "_rarely_answered", lambda *_: ()),
    "things in new rooms": (CommandFinder, "is_unusual", lambda *_: False),
    "travel": (Exploration, "_travel", lambda _: plan_of(None)),
    "collecting": (Exploration, "_collect", lambda _: plan_of(None)),
}
"""Where each rule is, and what stands in for it."""


def measure(name: str, rule: str) -> dict:
    patch = contextlib.nullcontext() if rule == ALL else mock.patch.object(*RULES[rule])
    with hexjax.Game(name) as game, patch:
        found = search.Search(walking.Walker(game, 1), hexjax.ExplorerConfig(), seed=0)
        while found.instructions < INSTRUCTIONS and not found.is_won:
            found.round(10**9)
        trajectory = found.finish(POLISHING_STEPS)
        scores = taught_scores(
            found.walker, found.world_model, trajectory, range(100, 100 + EPISODES)
        )
        return {"search": found.score, "fresh": sum(scores) / EPISODES}


def main(games: tuple[str, ...] = GAMES) -> None:
    """Runs what the result files lack, and rewrites the table."""

    def known(game: str) -> dict:
        label = f"explorer_rules_{game}"
        return read(label)["without"] if (RESULTS / f"{label}.json").exists() else {}

    for game in games:
        for rule in (ALL, *RULES):
            if rule not in known(game):
                without = known(game) | {rule: measure(game, rule)}
                record(f"explorer_rules_{game}", instructions=INSTRUCTIONS, without=without)
    rows = [
        [rule.capitalize() if rule == ALL else f"Without {rule}"]
        + ["{fresh:.1f} ({search})".format(**known(game)[rule]) for game in games]
        for rule in (ALL, *RULES)
    ]
    splice("results.md", "explorer_rules", markdown_table(["", *games], rows))


if __name__ == "__main__":
    tyro.cli(main)
