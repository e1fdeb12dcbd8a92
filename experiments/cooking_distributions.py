"""Compares the games that we draw with those of TextWorld's generator, feature by feature."""

import collections
import functools
import types
from unittest import mock

import jax
import numpy as np
import textworld
from scipy import stats
from textworld.challenges.tw_cooking import cooking

from hexjax.worlds.cooking import CATALOGUE, LEVELS, Settings, draw_game
from hexjax.worlds.cooking.tables import FOODS, NOWHERE
from hexjax.worlds.cooking.tw_make import game_of

CASES = [
    *zip(LEVELS.values(), ["train", "valid", "test", "train", "test"], strict=True),
    (Settings(3, 1, 1, drop=True), "all"),
    (Settings(2, 0, 9, cook=True), "valid"),
    (Settings(2, 1, 12, open=True, cut=True), "train"),
]
_draw = jax.jit(jax.vmap(draw_game, (0, None, None)), static_argnums=2)
_load = functools.cache(cooking.KnowledgeBase.load)


def ours(settings, split, count):
    games = jax.device_get(_draw(jax.random.split(jax.random.key(0), count), settings, split))
    return [jax.tree.map(lambda leaf, at=at: leaf[at], games) for at in range(count)]


def theirs(settings, split, count):
    """Only the facts are made: the prose and the walkthrough take nearly all of its time."""
    given = settings._asdict() | {"split": split, "recipe_seed": 0}
    games, options = [], textworld.GameOptions()
    with (
        mock.patch.object(cooking.KnowledgeBase, "load", _load),
        mock.patch.object(textworld.generator, "make_grammar", lambda *_, **__: None),
        mock.patch.object(textworld.GameMaker, "set_walkthrough", lambda *_: None),
        mock.patch.object(
            textworld.GameMaker, "build", lambda m: types.SimpleNamespace(quests=[], maker=m)
        ),
    ):
        for seed in range(count):
            options.seeds = seed
            try:
                made = cooking.make(given, options)
            except ValueError:  # with a grill, `cut` and no `cook`, it may pick salt and crash
                continue
            record = {
                "world": [fact.serialize() for fact in made.maker.facts],
                "infos": [(key, {"name": each.name}) for key, each in made.maker._entities.items()],
                "metadata": made.metadata,
            }
            games.append(game_of(record))
    return games


def features(game):
    """One value of each for a game, so that the games are independent trials."""
    house, recipe = game.house, game.recipe
    place, first = house.place, recipe.foods[0]
    foods = place[1 : len(FOODS) + 1]
    found = {f"place of {name}": place[at] for at, name in enumerate(CATALOGUE.entities)}
    for room, exits, doors in zip(CATALOGUE.rooms, house.exits, house.doors, strict=True):
        name = CATALOGUE.names[room]
        found[f"neighbours of {name}"] = tuple(sorted(exits))
        found[f"directions from {name}"] = tuple(exits != NOWHERE)
        found[f"doors of {name}"] = tuple(sorted(doors))
    for at, food in enumerate(recipe.foods):
        found[f"ingredient {at}"] = food
        found[f"preparation {at}"] = recipe.cuts[at], recipe.heats[at]
        found[f"state of ingredient {at}"] = game.cuts[food], game.heats[food]
        found[f"place of ingredient {at}"] = place[food]
    return found | {
        "links": np.sum(house.exits != NOWHERE),
        "closed": house.is_closed[CATALOGUE.doors].sum()
        + house.is_closed[CATALOGUE.containers].sum(),
        "furniture": np.sum(place[CATALOGUE.furniture] != NOWHERE),
        "foods": np.sum(foods != NOWHERE),
        "foods beside the first ingredient": np.sum(foods == place[first]),
        "carried": (np.sum(place == 0), int(house.capacity)),
        "first demand": (first, recipe.cuts[0], recipe.heats[0]),
    }


def p_values(one, other):
    """Of a chi-squared test for each feature that varies. Rare values are pooled."""
    samples, found = [list(map(features, games)) for games in (one, other)], {}
    for name in samples[0][0]:
        counts = [collections.Counter(each[name] for each in sample) for sample in samples]
        table = np.array([[count[value] for value in counts[0] | counts[1]] for count in counts])
        is_rare = table.sum(axis=0) * min(map(len, samples)) < 10 * table.sum()
        table = np.column_stack([table[:, ~is_rare], table[:, is_rare].sum(axis=1)])
        if table.shape[1] > 2 and table[:, -1].sum() * min(map(len, samples)) < 10 * table.sum():
            table = np.column_stack([table[:, :-2], table[:, -2:].sum(axis=1)])
        if (table := table[:, table.any(axis=0)]).shape[1] > 1:
            found[name] = stats.chi2_contingency(table, correction=False).pvalue
    return found


if __name__ == "__main__":
    from recording import record

    rows = []
    for settings, split in CASES:
        made = theirs(settings, split, 600)
        found = p_values(ours(settings, split, 5000), made)
        least = min(found, key=found.get)
        rows.append(
            settings._asdict()
            | {"split": split, "their_games": len(made), "our_games": 5000, "tests": len(found)}
            | {"below_5_percent": sum(int(p < 0.05) for p in found.values())}
            | {"least_feature": least, "least_p": found[least]}
        )
    record("cooking_distributions", cases=rows)
