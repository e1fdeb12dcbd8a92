"""Replays and filters, on commands whose dependencies are known from the game's source."""

import dataclasses
import itertools
import json

import numpy as np
import pytest

import hexjax
from hexjax.cli import main
from hexjax.explain import (
    Calm,
    ExplainConfig,
    Rollouts,
    Trajectory,
    bayes_filter,
    calm_filter,
    candidate_steps,
    explain_episode,
    explain_run,
    explain_step,
    is_needed,
    minimal_steps,
    semantic_filter,
)
from hexjax.explain.sources import play_commands
from hexjax.games.walkthroughs import play_walkthrough
from hexjax.knowledge import extract_by_rules
from hexjax.language import Proposal
from runjax import UserError

NEEDED = ["take lamp", "turn on lamp", "take key", "open cupboard", "take clapper"]
NEEDED += ["unlock door with key"]
APPLE = ["east", "take apple", "west"]
BOOT = ["west", "take boot", "east"]
NO_SEARCH = ExplainConfig(repair_budget=0)


@pytest.fixture(scope="module")
def game():
    with hexjax.Game("belfry") as opened:
        yield opened


def played(game, commands, seed=None):
    return Trajectory.of(play_commands(game, extract_by_rules, commands, seed))


def commands_of(steps):
    return [step.command for step in steps]


def wandering(solution, rng):
    """The solution, after detours and among commands that do nothing."""
    commands = [*APPLE * rng.integers(2), *BOOT * rng.integers(2)]
    for command in solution:
        commands += [*rng.choice(["sing", "drop boot", "eat apple"], rng.integers(2)), command]
    return commands


@pytest.mark.parametrize("seed", range(3))
def test_the_minimal_steps_are_the_solution(game, solution, seed):
    commands = wandering(solution, np.random.default_rng(seed))
    minimal = minimal_steps(game, played(game, commands), len(commands) - 1)
    assert [commands[index] for index in minimal.causes] == NEEDED
    kept = sorted([*minimal.causes, *minimal.route, minimal.goal])
    assert [commands[index] for index in kept] == solution


def test_each_cause_names_where_it_is_missed(game, solution):
    causes = minimal_steps(game, played(game, solution), 15).causes
    assert {index: need.step for index, need in causes.items()} == {
        2: 5,  # the lamp can be lit where it lies, so it is missed only in the crypt
        3: 5,
        6: 12,
        9: 10,
        10: 15,
        12: 13,
    }
    assert "no clapper" in causes[10].reply


def test_a_step_and_a_detour_can_be_left_out(game, solution):
    trajectory = played(game, APPLE + solution)
    assert not is_needed(game, trajectory, [1], 18)
    assert not is_needed(game, trajectory, [0, 1, 2], 18)
    assert is_needed(game, trajectory, [2], 18)
    assert is_needed(game, trajectory, [12], 18)
    assert not is_needed(game, trajectory, [12], 16)  # the stair needs no open cupboard
    with pytest.raises(UserError, match="no goal"):
        is_needed(game, trajectory, [0], 1)
    with pytest.raises(UserError, match="before step 7"):
        is_needed(game, trajectory, [9], 7)


def test_a_trajectory_of_another_game_is_refused(game, solution):
    trajectory = played(game, solution)
    steps = (dataclasses.replace(trajectory.steps[0], command="east"), *trajectory.steps[1:])
    with pytest.raises(UserError, match=r"step 4 .* goes otherwise"):
        minimal_steps(game, dataclasses.replace(trajectory, steps=steps), 15)


@pytest.fixture(scope="module")
def zork(story):
    with hexjax.Game(story("zork1")) as opened:
        yield opened, [seen.command.lower() for seen in play_walkthrough(opened) if seen.command]


def test_zork_needs_the_window_the_rug_and_the_trap_door_but_not_the_egg(zork):
    game, commands = zork[0], zork[1][:30]
    trajectory = played(game, commands)
    egg, kitchen, cellar, passage = (
        [commands[index] for index in minimal_steps(game, trajectory, goal.index).causes]
        for goal in trajectory.goals()
    )
    assert (egg, kitchen) == ([], ["open window"])
    assert cellar == ["open window", "move rug", "open trapdoor"]
    # The fight is won by luck. Without a pinned RNG, the egg's detour would be needed for it.
    assert "kill troll with sword" in passage
    assert not {"get egg", "get garlic", "open sack", "get rope"} & set(passage)


def test_rooms_that_share_a_title_are_separate_goals(story):
    with hexjax.Game(story("detective")) as game:
        seen = list(play_walkthrough(game))
        goals = played(game, [each.command for each in seen[1:]]).goals()
    assert sum(goal.reward for goal in goals) == seen[-1].score


def test_unlike_rewards_in_one_room_are_separate_goals(story):
    with hexjax.Game(story("deephome")) as game:
        seen = list(play_walkthrough(game))[:70]
        goals = played(game, [each.command for each in seen[1:]]).goals()
    assert sum(goal.reward for goal in goals) == seen[-1].score


def test_the_last_step_is_read_as_any_other(game, solution):
    assert played(game, solution[:6]).steps == played(game, solution).steps[:6]


def test_a_thing_is_the_same_under_a_shorter_name(zork):
    route = ["north", "east", "open window", "west"]
    whole = played(zork[0], route)

    def naming(window):
        opens = dataclasses.replace(whole.steps[2], effects=frozenset([(window, "is", "open")]))
        return dataclasses.replace(whole, steps=(*whole.steps[:2], opens, whole.steps[3]))

    both = [naming("small window"), naming("window")]
    for trajectory in both:
        kept = bayes_filter(candidate_steps(trajectory, len(trajectory.steps) - 1), Rollouts(both))
        assert commands_of(kept) == ["open window", "west"]


def test_a_harm_is_left_to_the_search_for_mistakes(zork):
    game, commands = zork[0], [*zork[1][:9], "w", "open case", "put egg in case", "take egg"]
    told = explain_run(game.story.path, ExplainConfig(repair_budget=2000), commands=commands)
    entry, (repair,) = told.temporal[-1], told.repairs
    assert (entry["kind"], entry["reward"], entry["claims"]) == ("loss", -5, [])
    assert (repair["edit"], repair["command"], repair["score"]) == ("delete", "take egg", 20)


def test_a_defeat_that_an_older_file_calls_a_death_is_told_as_a_defeat(tmp_path):
    with hexjax.Game("courier") as courier:
        tries = (["take letter", "north", "row", "run", "up", way] for way in ("east", "west"))
        records = [play_commands(courier, extract_by_rules, each, 1) for each in tries]
    lost = next(record for record in records if record["end"] == "defeat")
    (tmp_path / "trajectories.jsonl").write_text(json.dumps(lost | {"end": "death"}))
    (goal,) = explain_run(tmp_path, NO_SEARCH).temporal
    assert (goal["kind"], "I lost the game" in goal["text"]) == ("defeat", True)


def test_a_move_is_a_cause_if_another_way_there_loses_the_goal():
    with hexjax.Game("courier") as courier:
        choices = itertools.product(("row", "swim"), ("run", "creep"), ("up", "down"), "ew")
        tries = (played(courier, ["take letter", "north", *each], 1) for each in choices)
        won = next(each for each in tries if each.steps[-1].kind == "victory")
        win, mill = minimal_steps(courier, won, 5), minimal_steps(courier, won, 4)
    assert ([*win.causes], win.route) == ([0, 2, 3, 4], (1,))
    assert "night has fallen" in win.causes[2].reply
    assert ([*mill.causes], mill.route) == ([0], (1, 2, 3))  # its points need no earlier ones


def test_the_probability_respects_order(game):
    lamp, on = ("you", "have", "storm lamp"), ("storm lamp", "is", "on")
    orders = [["take lamp", "light lamp"]] * 3 + [["turn on lamp", "get storm"], ["take lamp"]]
    rollouts = Rollouts(played(game, ["n", "n", *order, "wait"]) for order in orders)
    assert rollouts.probability(lamp, on) == 3 / 4
    assert rollouts.probability(on, lamp) == 1 / 5
    assert rollouts.probability(lamp, ("never", "is", "seen")) == 0


def test_the_bayesian_filter_drops_what_other_winners_did_without(game, solution):
    rng = np.random.default_rng(0)
    trajectory = played(game, APPLE + BOOT + solution)
    rollouts = Rollouts([trajectory, *(played(game, wandering(solution, rng)) for _ in range(9))])
    steps = candidate_steps(trajectory, 21)
    assert {"take apple", "take boot"} < set(commands_of(steps))
    kept = bayes_filter(steps, rollouts)
    assert commands_of(step for step in kept if not step.is_move) == [*NEEDED, "ring bell"]
    assert bayes_filter(steps, rollouts, threshold=0) == steps


def test_each_semantic_rule_keeps_a_step_by_itself(game, solution):
    blank = dataclasses.replace(
        played(game, solution).steps[0], command="pray", effects=frozenset(), in_sight=frozenset()
    )
    lamp = frozenset(["storm lamp"])
    later = dataclasses.replace(blank, room="far", command="rub storm", in_sight=lamp)
    takes = dataclasses.replace(blank, command="take lamp", in_sight=lamp)

    def is_kept(step, later=later, **options):
        return semantic_filter([step, later], **options) == [step, later]

    assert not is_kept(blank)
    assert is_kept(takes)
    assert not is_kept(takes, dataclasses.replace(later, in_sight=frozenset()))
    assert is_kept(dataclasses.replace(blank, effects=frozenset([("storm lamp", "is", "on")])))
    assert is_kept(dataclasses.replace(blank, next_room="far"))
    assert is_kept(dataclasses.replace(blank, reward=-1))
    assert is_kept(dataclasses.replace(blank, value=-3.0), high_value=2)
    assert not is_kept(dataclasses.replace(blank, value=1.0), high_value=2)


def test_calm_keeps_a_step_after_which_a_later_command_is_proposed(game, solution):
    class Model:
        def __init__(self):
            self.asked = []

        def propose(self, contexts, top_k, beams):
            self.asked += contexts
            follows = {"take key": "Unlock the door with key", "open cupboard": "take clappers"}
            return [[Proposal(follows.get(c.action, "sing"), 0.0)] for c in contexts]

    steps, calm = candidate_steps(played(game, solution), 15), Calm(model := Model())
    for _ in range(2):
        assert commands_of(calm_filter(steps, calm)) == ["take key", "open cupboard", "ring bell"]
    assert len(model.asked) == len(set(model.asked))
    assert (steps[0].look, "take lamp", steps[1].look) in model.asked


@pytest.mark.slow
def test_a_real_language_model_adds_the_papers_combinations(tiny_models, solution):
    config = ExplainConfig(action_model=str(tiny_models / "gpt2"), calm_top_k=2, repair_budget=0)
    told = explain_run("belfry", config, commands=solution[:6])
    assert [*told.temporal[-1]["filtered"]] == [
        "bayes",
        "bayes+calm",
        "bayes+semantic",
        "bayes+calm+semantic",
    ]
    assert not any("CALM" in note for note in told.notes)


def test_the_ablation_by_hand():
    commands = [*APPLE, "north", "north", "take lamp", "turn on lamp", "north", "down"]
    told = explain_run("belfry", ExplainConfig(filters=(), repair_budget=0), commands=commands)
    # The nave needs no cause and the crypt two; the candidates are the apple and the lamp's two.
    assert told.ablation["none"] == {
        "precision": 2 / 6,
        "recall": 1,
        "length": 3,
        "goals": 2,
        "needed": 2,
    }
    assert told.ablation["random"] == told.ablation["none"]  # it draws all three that are no moves
    assert told.ablation["rewarded"]["length"] == 0  # only a move had scored


def test_the_filters_claims_are_marked_by_replay(solution):
    config = ExplainConfig(explainer="filters", filters=("bayes",))
    *_, win = explain_episode("belfry", 0, config, commands=APPLE + solution).temporal
    assert [claim["verified"] for claim in win["claims"]] == [False] + [True] * 6
    assert "A replay does without it" in win["claims"][0]["text"]


@pytest.mark.parametrize(
    ("step", "goals", "words"),
    [
        (0, [], "no later points needed this detour"),
        (1, [], "no later points needed it"),
        (3, [7, 8, 13, 16, 18], "on the way to"),
        (9, [16, 18], '"unlock door with key" 6 steps later'),
        (18, [], "I won"),
    ],
)
def test_one_step(solution, step, goals, words):
    answer = explain_step("belfry", 0, step, commands=APPLE + solution)
    assert (answer.goals, words in answer.text) == (goals, True)


@pytest.mark.slow
def test_a_file_of_commands(solution, tmp_path, capsys):
    path, out = tmp_path / "mine.txt", tmp_path / "told"
    path.write_text("\r\n".join(["save", "", *solution, "north"]), encoding="utf-16")
    command = ["explain", "belfry", f"--commands={path}"]
    assert main([*command, f"--out={out}"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "before the last 1 of the commands" in printed
    win = json.loads((out / "explanations.json").read_text())["temporal"][-1]
    steps = json.loads((out / "trajectories.jsonl").read_text())["steps"]
    assert [steps[index]["command"] for index in win["causes"]] == NEEDED
    assert "unlock door with key" in (out / "report.html").read_text()

    for flags, cause in (
        ([f"--out={out}"], "holds other files"),
        (["--step=17"], "its steps are 0 to 16"),
        (["--step=-1"], "no step -1"),
        (["--episode=1"], "no episode 1"),
        (["--instead=north"], "needs the --step"),
        (["--action-model=./absent"], "absent"),
        (["--repair-budget=-1"], "at least 0"),
    ):
        assert main([*command, *flags]) == 2
        (complaint,) = capsys.readouterr().err.splitlines()
        assert cause in complaint
