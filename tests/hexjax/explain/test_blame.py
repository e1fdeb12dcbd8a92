"""Repairs, transcripts and "For" lines, on mistakes whose effects are known from the games."""

import json
import runpy
from pathlib import Path

import pytest

import hexjax
from hexjax.cli import main
from hexjax.explain import ExplainConfig, explain_episode, explain_instead, explain_run, purposes
from hexjax.explain.causes.edits import Edit
from hexjax.explain.causes.symptoms import longest_loop
from hexjax.explain.sources import play_commands
from hexjax.games import Transcript, read_transcripts, write_transcripts
from hexjax.knowledge import extract_by_rules
from runjax import UserError

LAMP_CASE = (
    "N/N/U/Get egg/D/S/E/Open window/W/Open sack/Get garlic/W/Get lamp/E/U/Light lamp/Get rope/"
    "Get knife/D/Douse lamp/W/Get sword/Move rug/Open trapdoor/D/throw garlic at egg/Light lamp/N/"
    "Kill troll with sword/drop egg/E/E/drop sword/Se/throw knife at lantern/E"
)
SMASHED_LAMP = LAMP_CASE.split("/")
NO_SEARCH = ExplainConfig(repair_budget=0)


def edit_of(repair):
    return Edit(repair["edit"], repair["step"], repair["command"])


def in_jericho(path, commands, seed=None):
    """The replies and scores that plain Jericho gives."""
    import jericho

    env, turns = jericho.FrotzEnv(str(path), seed=seed), []
    env.reset()
    for command in commands:
        reply, _, done, info = env.step(command)
        turns.append((reply, info["score"]))
        if done:
            break
    return tuple(map(list, zip(*turns, strict=True)))


@pytest.mark.parametrize(
    ("mistake", "mend", "words"),
    [
        (Edit("delete", 6, ""), ("insert", 6), '"unlock door with key" failed'),
        (Edit("delete", 8, ""), ("insert", 8), '"east" was missing before step 8'),
        (Edit("insert", 10, "close cupboard"), ("delete", 10), "That is why step 11"),
        (Edit("replace", 8, "south"), ("replace", 8), 'should have been "east"'),
        (Edit("delete", 15, ""), ("insert", 15), "missing at the end"),
    ],
)
@pytest.mark.slow
def test_the_first_repair_undoes_the_mistake(solution, mistake, mend, words):
    commands = mistake.apply(solution)
    best = explain_episode("belfry", 0, commands=commands).repairs[0]
    assert (edit_of(best)[:2], best["score"], best["ending"]) == (mend, 50, "victory")
    assert words in best["text"]
    with hexjax.Game("belfry", valid_actions="off") as game:
        assert [*hexjax.play(game, edit_of(best).apply(commands))][-1].observation.score == 50


def test_the_step_that_broke_the_lamp_is_blamed_and_standing_in_the_dark_is_no_way_out(story):
    told = explain_run(story("zork1"), commands=SMASHED_LAMP)
    assert edit_of(told.repairs[0]) == ("delete", 34, "throw knife at lantern")
    assert "alive on 45 points, not dead on 35" in told.repairs[0]["text"]
    for repair in told.repairs:
        assert repair["step"] != 35
        assert (
            in_jericho(story("zork1"), edit_of(repair).apply(SMASHED_LAMP))[1][-1]
            == repair["score"]
        )
    assert (told.temporal[-1]["causes"], told.temporal[-1]["escape"]["step"]) == ([34], 34)


def test_a_fatal_step_is_blamed_before_the_turns_that_led_to_it():
    best = explain_episode("belfry", 0, commands=["up", "sing", "west", "west"]).repairs[0]
    assert edit_of(best) == ("delete", 3, "west")


def test_the_commands_after_a_death_are_played_by_its_repair(solution):
    commands = ["west", "west", "east", *solution]
    best = explain_episode("belfry", 0, commands=commands).repairs[0]
    assert (edit_of(best), best["score"]) == (("delete", 1, "west"), 50)


def test_a_blank_line_presses_enter_once_a_repair_brings_the_game_to_wait(story, tmp_path, capsys):
    with hexjax.Game(story("tryst205"), valid_actions="off") as game:
        lines = game.walkthrough()[:100]
    (path := tmp_path / "mine.txt").write_text("\n".join(["", *lines[:45], "east", *lines[45:]]))
    assert (
        main(
            [
                "explain",
                str(story("tryst205")),
                f"--commands={path}",
                "--json",
                "--repair-budget=4000",
            ]
        )
        == 0
    )
    best = json.loads(capsys.readouterr().out)["repairs"][0]
    assert (best["step"], best["score"]) == (45, in_jericho(story("tryst205"), lines)[1][-1])


def test_a_stalled_episode_is_told_what_can_be_seen():
    told = explain_run("belfry", commands=["frobnicate gate", *["east", "west"] * 4])
    assert told.repairs == []
    text = told.failures[0]["text"]
    assert "No single edit that was tried earns more" in text
    assert 'Steps 1 to 8 repeat "east", "west", 4 times' in text
    assert 'did not understand 1 of the commands: "frobnicate gate"' in text
    assert "Ways never tried: north from" in text
    assert "apple" in text.partition("Things never tried")[2]
    assert "every step was searched" in text


def test_a_small_budget_says_what_was_not_searched(solution):
    config = ExplainConfig(repair_budget=100)
    (failure,) = explain_run("belfry", config, commands=solution[:6] + ["sing"] * 9).failures
    assert "Not searched: " in failure["text"]
    assert 0 in failure["unsearched"]


def test_the_point_of_no_return(story):
    config = ExplainConfig(repair_budget=0, point_of_no_return=True)
    commands = [*SMASHED_LAMP[:4], "drop egg", "down", "south"]  # the fall breaks the canary
    assert explain_run(story("zork1"), config, commands=commands).failures[0]["winnable_until"] == 4
    with pytest.raises(UserError, match="no walkthrough"):
        explain_run("belfry", config, commands=["north"])


def test_instead_needs_no_agent(solution):
    contrast = explain_instead("belfry", 0, 6, "sing", commands=solution)
    assert (contrast.verdict, contrast.mean_score) == ("replayed", 50)
    assert contrast.instead_mean_score < 50
    assert 'Step 12\'s "unlock door with key" then fails' in contrast.text


def test_loops():
    assert longest_loop("xyabcabcabcabz") == (2, 11, 3)
    assert longest_loop("aaaaa" + "abcabc") == (0, 6, 1)
    assert longest_loop("abcabcab") is None


def test_what_each_step_was_for(solution):
    commands = ["east", "take apple", "west", *solution]
    with hexjax.Game("belfry") as game:
        lines = purposes(game, play_commands(game, extract_by_rules, commands, None))
        short = purposes(game, play_commands(game, extract_by_rules, ["west", "west"], None))
    assert lines[0] == lines[2] == "nothing; no later points needed this detour."
    assert lines[1] == "nothing; no later points needed it."
    assert lines[6].startswith("going down to the crypt 2 steps later (+")
    assert lines[9] == (
        '"unlock door with key" 6 steps later, on the way to 10 points at step 16. '
        'Without it: "You can\'t see any such thing."'
    )
    assert lines[11].startswith('getting to the vestry for "open cupboard"')
    assert lines[12].startswith('"take clapper" next (+')
    assert lines[-1].startswith("winning the game")
    assert short == ["nothing; no points came after it.", "nothing; the game was lost here."]


def test_standing_in_the_dark_is_no_way_out_however_long(story):
    commands = [*SMASHED_LAMP, *["look"] * 10]
    told = explain_run(story("zork1"), ExplainConfig(repair_budget=4000), commands=commands)
    assert edit_of(told.repairs[0])[:2] == ("delete", 34)
    assert not any(each["step"] > 34 and "alive" in each["text"] for each in told.repairs)


def test_an_empty_episode_is_not_won_and_a_skipped_search_is_told():
    told = explain_run("belfry", NO_SEARCH, commands=[Transcript([]), Transcript(["w", "w"])])
    assert told.summary[0] == "0 of 2 episodes were won."
    assert "Repairs were not searched for" in told.failures[0]["text"]


def test_a_final_score_beside_steps_is_checked(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"steps": [{"command": "n", "reply": "x"}], "score": 30}')
    assert read_transcripts(tmp_path / "a.jsonl") == [Transcript(["n"], None, ["x"], [30])]


def test_a_long_episode_is_stored_but_not_explained(tmp_path):
    write_transcripts(tmp_path / "a.jsonl", [Transcript(["look"] * 5001)])
    with pytest.raises(UserError, match="episode 0 has 5,001 commands"):
        explain_run("belfry", commands=read_transcripts(tmp_path / "a.jsonl"))


def test_a_walk_is_not_for_a_step_that_needs_no_room(solution):
    stroll = ["south", "south", "turn on lamp", "north", "north"]
    commands = [*solution[:3], *stroll, *solution[4:]]
    with hexjax.Game("belfry") as game:
        lines = purposes(game, play_commands(game, extract_by_rules, commands, None))
    assert {*lines[3:5], *lines[6:8]} == {"nothing; no later points needed this detour."}
    assert lines[5].startswith("going down to the crypt")


def test_the_seed_of_a_transcript_is_found_or_it_is_refused(story):
    replies, scores = in_jericho(path := story("zork1"), SMASHED_LAMP[:31], seed=2)
    commands = SMASHED_LAMP[: len(scores)]
    assert scores[-1] != in_jericho(path, commands)[1][-1]
    told = explain_run(path, NO_SEARCH, commands=[Transcript(commands, None, replies, scores)])
    assert told.failures[0]["score"] == scores[-1]
    assert "emulator seed 2, which gives what was recorded" in told.notes[0]
    replies[1] = "You fall into a pit."
    with pytest.raises(UserError, match=r'seed 2, step 1 \("N"\) gets "Forest Path.*a pit'):
        explain_run(path, NO_SEARCH, commands=[Transcript(commands, 2, replies)])


@pytest.mark.slow
def test_the_example_ends_with_its_agents_failures(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/explain_any_agent.py"))["main"]()
    printed = capsys.readouterr().out
    assert printed.count("edits were replayed") == 3
    assert "0 of 3 episodes were won." in printed


def test_many_episodes_are_summed_up(solution, tmp_path, capsys):
    episodes = [Transcript(solution, 3), *[Transcript(["west", "West"], 4)] * 2]
    write_transcripts(path := tmp_path / "episodes.txt", episodes)  # known by what it holds
    flags = [f"--commands={path}", f"--out={tmp_path / 'told'}", "--repair-budget=300"]
    assert main(["explain", "belfry", *flags]) == 0
    printed = capsys.readouterr().out
    assert "1 of 3 episodes were won." in printed
    assert '2 died after "west" in the' in printed
    told = json.loads((tmp_path / "told/explanations.json").read_text())
    assert {repair["episode"] for repair in told["repairs"]} == {1, 2}
    again = read_transcripts(tmp_path / "told/trajectories.jsonl")
    assert [(each.commands, each.seed) for each in again] == [
        (e.commands, e.seed) for e in episodes
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_people_save_it(tmp_path, encoding):
    one, two = {"Commands": ["north", "up"], "seed": 2.0, "score": 5}, {"commands": ["south"]}
    expected = [Transcript(["north", "up"], 2, None, [None, 5]), Transcript(["south"])]
    for text in (f"{json.dumps(one)}\r\n\r\n{json.dumps(two)}", json.dumps([one, two], indent=2)):
        (path := tmp_path / "episodes.json").write_text(text, encoding, newline="")
        assert read_transcripts(path) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"commands": ["north"', "line 2"),
        ('{"actions": ["north"]}', 'line 2: an episode needs "commands"'),
        ('{"commands": "north"}', "list of texts"),
        ('{"commands": ["north"], "seed": 1.5}', "whole number"),
        ('{"commands": ["north"], "replies": ["Opening", "Reply"]}', "each of the 1 commands"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, line, cause):
    (path := tmp_path / "episodes.jsonl").write_text(f'{{"commands": ["up"]}}\n{line}')
    with pytest.raises(UserError, match=cause):
        read_transcripts(path)


def test_a_command_that_still_fails_is_not_told_as_mended():
    """The crypt pays on the turn after it is lit, whatever is typed then."""
    commands = [
        "north",
        "north",
        "take lamp",
        "north",
        "down",
        "north",
        "east",
        "west",
        "south",
        "up",
    ]
    texts = [repair["text"] for repair in explain_run("belfry", commands=commands).repairs]
    assert "15 points, not 5" in texts[0] and '"south"' not in texts[0]
