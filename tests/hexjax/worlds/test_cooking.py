"""The cooking game through its `Env`: rules, observations, names and refusals."""

import collections
import functools
import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hexjax.envs.contract import check_env
from hexjax.worlds import WORLDS, Cooking, find_world
from hexjax.worlds.cooking import (
    CATALOGUE,
    LEVELS,
    Cut,
    Heat,
    Recipe,
    Settings,
    Sizes,
    draw_game,
    rules,
    tables,
)
from runjax import UserError
from runjax.names import Named, is_unnamed

ID, NOWHERE = CATALOGUE.id, tables.NOWHERE
ENV = Cooking()
start, step = jax.jit(ENV.start), jax.jit(ENV.step)
draw_many = jax.jit(jax.vmap(draw_game, (0, 0, None)), static_argnums=2)


def draw(settings, split="train"):
    """A game for each of the settings, along a first axis."""
    columns = jax.tree.map(lambda *each: np.array(each), *settings)
    return jax.device_get(
        draw_many(jax.random.split(jax.random.key(0), len(settings)), columns, split)
    )


def rows(batch):
    return [jax.tree.map(lambda a, at=at: a[at], batch) for at in range(len(batch.cuts))]


@functools.cache
def drawn():
    return rows(draw(list(LEVELS.values()) * 4))


def by_hand(capacity=41, cut=Cut.DICED, **places):
    """A kitchen, with a pantry to its east. The recipe is a diced, fried carrot, and water."""
    place = np.full(len(CATALOGUE.entities), NOWHERE, np.int32)
    where = dict.fromkeys(["you", "kitchen", "counter", "stove", "fridge", "oven"], "kitchen")
    where |= {"pantry": "pantry", "shelf": "pantry", "salt": "shelf", "knife": "counter"}
    where |= {"cookbook": "counter", "banana": "counter", "carrot": "fridge", "water": "you"}
    for thing, holder in (where | places).items():
        place[ID[thing]] = ID[holder]
    exits, doors = np.full((2, 12, 4), NOWHERE, np.int32)
    exits[0, 2], exits[1, 3] = ID["pantry"], ID["kitchen"]
    doors[0, 2] = doors[1, 3] = ID["plain door"]
    is_closed = np.isin(CATALOGUE.entities, ["fridge", "oven", "plain door"])
    game = drawn()[0]
    house = game.house.replace(place=place, is_closed=is_closed, exits=exits, doors=doors)
    wanted = [(ID["carrot"], cut, Heat.FRIED), (ID["water"], 0, 0), *[(NOWHERE, 0, 0)] * 3]
    recipe = Recipe(*np.array(wanted, np.int32).T, np.array(True))
    house = house.replace(capacity=np.int32(capacity))
    return game.replace(house=house, cuts=tables.CUTS, heats=tables.HEATS, recipe=recipe)


def play(game, commands):
    """The state and timestep at the start and after each command."""
    reached = [start(game)]
    for command in commands.split("/") if isinstance(commands, str) else commands:
        reached.append(step(reached[-1][0], ENV.encode(command)))
    return reached


def last_turn(game, commands):
    return ENV.turn(play(game, commands)[-1][0])


def are_equal(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


def solution(game):
    """The scripted player. It brings each ingredient to the kitchen's floor and prepares it."""
    house, name, commands = game.house, CATALOGUE.names, []
    place, is_closed = house.place.tolist(), house.is_closed.tolist()
    exits, doors, kitchen = house.exits.tolist(), house.doors.tolist(), ID["kitchen"]

    def unbar(entity):
        commands.extend([f"open {name[entity]}"] * is_closed[entity])
        is_closed[entity] = False

    def go(goal):
        routes, queue = {place[0]: []}, [place[0]]
        for room in queue:
            for way, there in enumerate(exits[room - kitchen]):
                if there != NOWHERE and there not in routes:
                    routes[there] = [*routes[room], (doors[room - kitchen][way], way)]
                    queue.append(there)
        for door, way in routes[goal]:
            unbar(door)
            commands.append(f"go {('north', 'south', 'east', 'west')[way]}")
        place[0] = goal

    def take(thing):
        go(place[holder := place[thing]])
        unbar(holder)
        commands.append(f"take {name[thing]}" + f" from {name[holder]}" * (holder != place[0]))

    def drop(thing):
        commands.append(f"drop {name[thing]}")
        place[thing] = place[0]

    go(kitchen)
    for thing in [thing for thing, holder in enumerate(place) if holder == 0]:
        drop(thing)
    foods = [food for food in game.recipe.foods.tolist() if food != NOWHERE]
    for food, cut, heat in zip(foods, game.recipe.cuts, game.recipe.heats, strict=False):
        take(food)
        if heat and game.heats[food] != heat:
            appliance = ("stove", "oven", "BBQ")[heat - 1]
            go(place[ID[appliance]])
            commands.append(f"cook {name[food]} with {appliance}")
        go(kitchen)
        if cut and game.cuts[food] != cut:
            take(ID["knife"])
            commands.append(f"{('slice', 'dice', 'chop')[cut - 1]} {name[food]} with knife")
            drop(ID["knife"])
        drop(food)
    for food in foods:
        take(food)
    return [*commands, "prepare meal", "eat meal"]


FETCH = "open fridge/take carrot from fridge/take knife from counter/"
MAKE = FETCH + "dice carrot with knife/cook carrot with stove/prepare meal/"


def test_each_deed_pays_once():
    commands = FETCH + "drop carrot/take carrot/prepare meal/" + MAKE[len(FETCH) :] + "eat meal"
    reached = play(by_hand(), commands + "/look")
    assert [t.reward for _, t in reached] == [0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0]
    assert [t.terminated for _, t in reached] == [False] * 10 + [True] * 2
    seen = ENV.turn(reached[-1][0]).observation
    assert (seen.score, seen.max_score, seen.ending) == (5, 5, "victory")
    assert are_equal(reached[-1][0], reached[-2][0])


@pytest.mark.parametrize(
    ("commands", "ending"),
    [
        (FETCH + "slice carrot with knife", "defeat"),
        (FETCH + "cook carrot with oven", "defeat"),
        (FETCH + "cook carrot with stove/cook carrot with stove", "defeat"),
        (FETCH + "eat carrot", "defeat"),
        ("drink water", "defeat"),
        (MAKE + "cook meal with oven/cook meal with oven", "defeat"),
        (MAKE + "cook meal with oven/eat meal", "victory"),
        ("take banana from counter/cook banana with oven/cook banana with oven", None),
    ],
)
def test_endings(commands, ending):
    endings = [ENV.turn(state).observation.ending for state, _ in play(by_hand(), commands)]
    assert endings == [None] * (len(endings) - 1) + [ending]


def test_the_admissible_commands_of_a_scene():
    turn = last_turn(by_hand(capacity=2), "open oven/take banana from counter")
    leaving = ["drop {}", "put {} on counter", "put {} on stove", "insert {} into oven"]
    assert {action.command for action in turn.valid_actions} == {
        *["look", "inventory", "open plain door", "open fridge", "close oven", "drink water"],
        *(f"examine {x}" for x in ["counter", "stove", "fridge", "oven", "knife", "cookbook"]),
        *(form.format(thing) for form in leaving for thing in ["banana", "water"]),
        *["eat banana", "cook banana with stove", "cook banana with oven"],
    }


@pytest.mark.slow
def test_only_admissible_actions_change_the_game():
    state, timestep = play(by_hand(), FETCH + "drop water/open plain door")[-1]
    spec = ENV.spec
    grid = np.meshgrid(*(range(-1, n + 1) for n in (len(spec.slots), *[spec.num_words] * 2)))
    actions = np.stack(grid, axis=-1).reshape(-1, 3)

    def changes(action):
        pairs = map(jax.tree.leaves, (rules.step(state, action).game, state.game))
        return jnp.array([(a != b).any() for a, b in zip(*pairs, strict=True)]).any()

    changing = actions[np.asarray(jax.jit(jax.vmap(changes))(actions))]
    idle = ("look", "inventory", "examine", "prepare")
    valid = {ENV.decode(action) for action in timestep.valid_actions} - {""}
    assert set(map(ENV.decode, changing)) == {c for c in valid if not c.startswith(idle)}


def test_the_graph_holds_what_has_been_seen():
    commands = "examine cookbook/open fridge/close fridge/take banana from counter/"
    turn = last_turn(by_hand(), commands + "cook banana with oven/open plain door/go east")
    lying = ["counter", "stove", "fridge", "oven", "knife", "cookbook", "carrot"]
    assert set(map(" ".join, turn.graph.edges)) == {
        *(f"{thing} in kitchen" for thing in lying),
        *["knife on counter", "cookbook on counter", "carrot in fridge", "salt on shelf"],
        *["you in pantry", "shelf in pantry", "salt in pantry", "you have water"],
        *["you have banana", "banana is roasted", "fridge is closed", "oven is closed"],
        *["plain door is open", "plain door east kitchen", "plain door west pantry"],
        *["pantry east kitchen", "kitchen west pantry", "meal needs carrot", "meal needs water"],
        *["carrot needs diced", "carrot needs fried"],
    }
    seen = turn.observation
    assert (
        seen.look == "You are in the pantry. The shelf holds: salt. The open plain door leads west."
    )
    assert (seen.text, seen.inventory) == (seen.look, "You carry: roasted banana, water.")
    assert [thing.name for thing in seen.things] == [
        "banana",
        "water",
        "salt",
        "shelf",
        "plain door",
    ]


@pytest.mark.parametrize(
    ("change", "revealing"),
    [
        ({"cut": Cut.SLICED}, "examine cookbook"),
        ({"egg": "fridge"}, "open fridge"),
        ({"carrot": "oven"}, "open oven"),
        ({"flour": "shelf", "salt": "nowhere"}, "go east"),
    ],
)
def test_what_is_unseen_changes_no_observation(change, revealing):
    commands = f"take knife from counter/open plain door/take carrot from fridge/{revealing}"
    pairs = zip(play(by_hand(), commands), play(by_hand(**change), commands), strict=True)
    assert [are_equal(one, other) for (_, one), (_, other) in pairs] == [True] * 4 + [False]


def test_a_cookbook_can_keep_the_cuts_to_itself():
    games = [by_hand(cut=cut) for cut in (Cut.DICED, Cut.SLICED)]
    told = last_turn(games[0], "examine cookbook").observation.text
    assert "carrot, water. Dice the carrot. Fry the carrot." in told
    games = [g.replace(recipe=g.recipe.replace(tells_cuts=np.array(False))) for g in games]
    one, other = (play(game, f"examine cookbook/{FETCH}dice carrot with knife") for game in games)
    assert are_equal(one[-2][1], other[-2][1])
    assert (one[-1][1].terminated, other[-1][1].terminated) == (False, True)


def test_the_arrays_say_what_the_turn_says():
    vocabulary, rng, verbs = ENV.vocabulary, np.random.default_rng(0), collections.Counter()
    for game in drawn():
        commands = solution(game)[: -rng.integers(2, 8)]
        state, timestep = play(game, commands)[-1]
        for _ in range(12):
            turn, inputs = ENV.turn(state), jax.device_get(timestep.observation)
            seen, graph = turn.observation, inputs.graph
            reply = seen.text.removeprefix(seen.look).removeprefix(seen.inventory)
            texts = seen.look, seen.inventory, reply, seen.command or ""
            tokens = list(map(vocabulary.tokeniser.encode, texts))
            assert inputs.lengths.tolist() == list(map(len, tokens))
            assert np.trim_zeros(inputs.tokens).tolist() == [t for text in tokens for t in text]
            assert 1 not in inputs.tokens
            subjects, relations, objects = zip(*turn.graph.edges, strict=True)
            is_real = graph.edges > 0
            assert graph.edges[is_real].tolist() == [vocabulary.relations[r] for r in relations]
            for ends, names in ((graph.senders, subjects), (graph.receivers, objects)):
                nodes = jax.tree.map(lambda a, at=ends[is_real]: a[at], graph.nodes)
                assert are_equal(nodes, vocabulary.nodes(names))
            valid = sorted(filter(None, map(ENV.decode, np.asarray(timestep.valid_actions))))
            assert valid == [action.command for action in turn.valid_actions]
            command = min(rng.permutation(valid), key=lambda each: verbs[each.split()[0]])
            verbs[command.split()[0]] += 1
            state, timestep = step(state, ENV.encode(command))
    assert len(verbs) >= 12


@pytest.mark.slow
def test_what_does_not_fit_is_counted():
    assert not any(start(by_hand())[1].counts.values())
    state, timestep = jax.jit((env := Cooking(1, sizes=Sizes(5, 8, 12, 4))).start)(by_hand())
    assert all(timestep.counts.values()) and len(timestep.counts) == 3
    assert timestep.observation.lengths.sum() <= 12
    assert len(env.turn(state).graph.edges) == np.sum(timestep.observation.graph.edges > 0)


def test_an_episode_is_truncated_at_its_limit():
    def is_truncated(game, commands):
        state, _ = start(game)
        state = state.replace(last=state.last.replace(number=jnp.int32(commands - 1)))
        return bool(step(state, np.full(3, -1, np.int32))[1].truncated)

    assert [is_truncated(drawn()[3], n) for n in (99, 100)] == [False, True]
    assert [is_truncated(drawn()[4], n) for n in (199, 200)] == [False, True]


@pytest.mark.parametrize(
    ("split", "count"),
    [
        pytest.param("all", 400, marks=pytest.mark.slow),
        pytest.param("train", 4000, marks=pytest.mark.soak),
        pytest.param("valid", 3000, marks=pytest.mark.soak),
        pytest.param("test", 3000, marks=pytest.mark.soak),
    ],
)
def test_every_drawn_game_can_be_won(split, count):
    rng, settings = np.random.default_rng(0), list(LEVELS.values()) * (count // 10)
    for recipe in rng.integers(1, 6, count // 2).tolist():
        sizes = recipe, rng.integers(recipe + 1), rng.choice([1, 6, 9, 12])
        settings.append(Settings(*sizes, *rng.random(4) < 0.5))
    games, encode = draw(settings, split), functools.cache(ENV.encode)
    plans = list(map(solution, rows(games)))
    states, advance = jax.jit(jax.vmap(rules.start))(games), jax.jit(jax.vmap(rules.step))
    for at in range(max(map(len, plans))):
        states = advance(states, np.array([encode(p[min(at, len(p) - 1)]) for p in plans]))
        assert (states.last.result == rules.Result.DONE).all()
    assert states.is_won.all()
    assert states.score.tolist() == states.max_score.tolist()
    assert states.score[:5].tolist() == [4, 5, 3, 11, 17]
    envs = [Cooking(**each._asdict()) for each in settings[-200:]]
    assert states.score[-200:].tolist() == [env.highest_score for env in envs]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [WORLDS[0], *(pytest.param(name, marks=pytest.mark.soak) for name in WORLDS[1:])]
)
def test_it_keeps_the_contract(name):
    check_env(find_world(name))


@pytest.mark.slow
def test_a_users_function_draws_the_games():
    def one_of_three(key):
        return Cooking(2).draw(jax.random.key(jax.random.randint(key, (), 0, 3)))

    env = Cooking(2, draw=one_of_three, max_commands=1)

    def opened(key):
        state, _ = env.reset(key)
        return state.game.house.place, env.step(state, env.encode("look"))[1].truncated

    places, are_truncated = jax.jit(jax.vmap(opened))(jax.random.split(jax.random.key(0), 40))
    assert len(np.unique(places, axis=0)) == 3 and are_truncated.all()


def test_a_name_opens_the_same_games():
    settings = {"recipe": 2, "take": 1, "go": 6, "cut": True}
    named = {
        "cooking": Cooking(),
        "cooking-4-test": Cooking(4, "test"),
        "cooking-1-2-limit50": Cooking([1, 2], max_commands=50),
        "cooking-recipe2-take1-go6-cut-all": Cooking(split="all", **settings),
    }
    for name, env in named.items():
        found = find_world(name)
        assert (env.name, found.name, found.draw.args) == (name, name, env.draw.args)
        assert env.spec == ENV.spec
    assert find_world("cooking-4", "valid").name == "cooking-4-valid"
    assert is_unnamed(Cooking(2, draw=lambda key: key).name)
    assert find_world(Cooking(2, draw=Named("mine", ENV.draw)).name) is None


def test_an_unknown_command_is_answered_with_the_forms():
    with pytest.raises(UserError, match=r"'read cookbook' is not a command.*examine _"):
        ENV.encode("read cookbook")


def test_asking_about_a_story_loads_no_jax():
    code = "import sys, hexjax.worlds as w; assert not w.find_world('cooking.z8'); "
    subprocess.run([sys.executable, "-c", code + "assert 'jax' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"level": 6}, "level must"),
        ({"level": []}, "level must"),
        ({"split": "dev"}, "split must"),
        ({"recipe": 0}, "recipe must"),
        ({"recipe": 6}, "recipe must"),
        ({"recipe": 2, "take": 3}, "take must be one of 0, 1, 2,"),
        ({"go": 5}, "go must be one of 1, 6, 9, 12"),
        ({"cut": "yes"}, "cut must"),
        ({"rooms": 6}, "rooms is not"),
        ({"level": 2, "go": 6}, "only one"),
        ({"max_commands": 0}, "max_commands must"),
    ],
)
def test_bad_settings_are_refused_by_name(given, cause):
    with pytest.raises(UserError, match=cause):
        Cooking(**given)


@pytest.mark.parametrize(
    "text", ["{", "[]", "{}", json.dumps({"metadata": {"uuid": "tw-coin_collector-1"}})]
)
def test_another_json_is_refused(tmp_path, text):
    (path := tmp_path / "game.json").write_text(text)
    with pytest.raises(UserError, match=r"game\.json is .*not a cooking game.*tw-make"):
        find_world(path)
