"""Repairs, transcripts and "For" lines, on mistakes whose effects are known from the games."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hexjax
from hexjax.cli import main
from hexjax.explain import ExplainConfig, explain_episode, explain_instead, explain_run, purposes
from hexjax.explain.causes.blame import Blame, commonest
from hexjax.explain.causes.candidates import Guesser
from hexjax.explain.causes.edits import Edit, Script
from hexjax.explain.causes.replay import Replayer
from hexjax.explain.causes.symptoms import longest_loop
from hexjax.explain.reasoning.facts import ROOM
from hexjax.explain.reasoning.wording import worded
from hexjax.explain.report.contents import read_contents
from hexjax.explain.sources import play_commands
from hexjax.games import Transcript, read_transcripts, write_transcripts
from hexjax.games.commands import with_whole_verb
from hexjax.knowledge import extract_by_rules
from runjax import UserError

LAMP_CASE = (
    "N/N/U/Get egg/D/S/E/Open window/W/Open sack/Get garlic/W/Get lamp/E/U/Light lamp/Get rope/"
    "Get knife/D/Douse lamp/W/Get sword/Move rug/Open trapdoor/D/throw garlic at egg/Light lamp/N/"
    "Kill troll with sword/drop egg/E/E/drop sword/Se/throw knife at lantern/E"
)
SMASHED_LAMP = LAMP_CASE.split("/")
STORIES = Path(__file__).with_name("stories")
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
        (Edit("replace", 6, "snaffle key"), ("replace", 6), 'should have been "take key"'),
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
        assert [*hexjax.play(game, best["commands"])][-1].observation.score == 50


@pytest.mark.parametrize(
    ("commands", "edits", "score", "words"),
    [
        (LAMP_CASE, [("delete", 34, "throw knife at lantern")], 45, "not dead on 35"),
        (
            "north/east/open window/west/west/move rug/open trap door/down/north",
            [("insert", 5, "light lantern")],
            35,
            'step 7\'s "down" got "You have moved into a dark place.',
        ),
        (
            "north/east/open window/enter house/west/take lantern/take sword/move rug/"
            "open trap door/turn on lantern/down/south/east/take painting/turn off lantern/"
            "inventory/west/north/north",
            [("delete", 14, "turn off lantern")],
            39,
            'step 17\'s "north" was fatal',
        ),
        (
            "north/east/open window/enter house/west/take lantern/turn on lantern/lift rug/"
            "open hatch/down/south/east/take painting",
            [("replace", 7, "move rug"), ("replace", 8, "open trap door")],
            39,
            'step 9\'s "down" failed',
        ),
    ],
    ids=["smashed lamp", "no light", "lantern off", "two in a row"],
)
@pytest.mark.slow
def test_mistakes_in_zork_are_named_and_hold_in_jericho(story, commands, edits, score, words):
    (repair,) = explain_run(story("zork1"), commands=commands.split("/")).repairs
    assert [edit_of(edit) for each in repair["mistakes"] for edit in each["edits"]] == edits
    assert in_jericho(story("zork1"), repair["commands"])[1][-1] == repair["score"] == score
    assert words in repair["text"]


def test_a_key_that_was_never_seen_is_named_and_no_step_is_blamed(story):
    commands = ["north", "north", "north", "move leaves", "unlock grating with key", "down"]
    told = explain_run(story("zork1"), ExplainConfig(repair_budget=2000), commands=commands)
    assert told.repairs == []
    assert 'names "key", which was never held or seen' in told.failures[0]["text"]


def test_a_step_that_came_too_soon_is_not_replaced(solution):
    commands = [*solution[:9], "take clapper", "take clapper", *solution[11:]]
    (repair,) = explain_run("belfry", commands=commands).repairs
    assert edit_of(repair) == ("insert", 9, "open cupboard")


@pytest.mark.slow
def test_a_death_with_no_light_to_be_had_is_told_with_the_dark_and_its_odds(story):
    commands = ["north", "east", "open window", "west", "up", "look", "north"]
    told = explain_run(story("zork1"), ExplainConfig(repair_budget=2000), commands=commands)
    assert 'no light since step 4\'s "up"' in told.failures[0]["text"]
    assert "Chance had a part" in told.failures[0]["text"]


def test_explaining_commands_in_a_story_loads_no_jax(tmp_path):
    (path := tmp_path / "mine.txt").write_text("west\nwest")
    words = ["explain", "belfry", f"--commands={path}", "--repair-budget=100"]
    code = f"import sys, hexjax.cli\nassert not (hexjax.cli.main({words}) or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_mistake_may_take_two_edits(solution):
    (repair,) = explain_run("belfry", commands=solution[:2] + solution[4:]).repairs
    (mistake,) = repair["mistakes"]
    assert {edit["command"] for edit in mistake["edits"]} == {"take lamp", "light lamp"}
    assert (repair["ending"], mistake["failed"][0]) == ("victory", 4)


def test_every_wrong_choice_is_mended_though_the_first_lost_the_game():
    commands = ["take letter", "north", "row", "run", "down", "west"]
    (repair,) = explain_run("courier", commands=commands).repairs
    assert repair["commands"] == ["take letter", "north", "swim", "creep", "down", "west"]
    assert (edit_of(repair), repair["ending"]) == (("replace", 2, "swim"), "victory")


def test_putting_off_a_clock_is_no_repair(story):
    """The library closes after 120 turns, so leaving out any step outlasts these commands."""
    config = ExplainConfig(repair_budget=3000)
    told = explain_run(story("library"), config, commands=["sing"] * 120)
    assert (told.failures[0]["end"], told.repairs) == ("defeat", [])


def test_a_deed_that_pays_again_is_no_repair(tmp_path, monkeypatch):
    story = shutil.copy(STORIES.parents[1] / "games/stories/tally.z5", tmp_path)
    (tmp_path / "tally.toml").write_text(
        "score = 'Stars: (-?\\d+)'\nscore_command = 'score'\nmax_score = 9"
    )
    assert explain_run(story, commands=["ring", "look"]).repairs == []
    monkeypatch.setattr(Replayer, "repeated", lambda *_: 0)  # the search does come upon it
    assert explain_run(story, commands=["ring", "look"]).repairs[0]["score"] > 3


def test_a_fatal_step_is_blamed_before_the_turns_that_led_to_it():
    best = explain_episode("belfry", 0, commands=["up", "sing", "west", "west"]).repairs[0]
    assert edit_of(best) == ("delete", 3, "west")


def test_a_detour_that_pays_is_no_repair_of_a_death(story):
    commands = ["take paper", "west", "east", "north", "west", "north", "inventory"]
    best = explain_episode(story("detective"), 0, commands=commands).repairs[0]
    assert best["step"] == 5
    assert best["edit"] != "insert"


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
    commands = ["frobnicate gate", *["east", "west"] * 4]
    told = explain_run("belfry", ExplainConfig(repair_budget=1000), commands=commands)
    assert told.repairs == []
    text = told.failures[0]["text"]
    assert "so no step is blamed" in text
    assert 'Steps 1 to 8 repeat "east", "west", 4 times' in text
    assert 'did not understand 1 of the commands, such as "frobnicate gate"' in text


def test_the_budget_is_a_count_of_commands(solution):
    commands = solution[:6] + solution[7:]
    (failure,) = explain_run("belfry", ExplainConfig(repair_budget=20), commands=commands).failures
    assert "No mistake was found within a --repair-budget of 20 commands" in failure["text"]


def test_instead_needs_no_agent(solution):
    contrast = explain_instead("belfry", 0, 6, "sing", commands=solution)
    assert (contrast.verdict, contrast.mean_score) == ("replayed", 50)
    assert contrast.instead_mean_score < 50
    assert 'Step 12\'s "unlock door with key" then fails' in contrast.text


def test_loops():
    assert longest_loop("xyabcabcabcabz") == (2, 9, 3)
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
    assert short == ["nothing; no points came after it.", "dying, as it turned out."]


def test_a_repair_is_offered_no_verb_as_the_dictionary_cuts_it(story):
    with hexjax.Game(story("zork1")) as game:
        replayer, seen = Replayer(game), game.start()
        (played,) = replayer.run([Script(replayer, seen.outcome, []).play()])
        guesses = Guesser(game, played).guesses(0, seen, played.own[0])
        verbs = {command.partition(" ")[0] for guess in guesses for command in guess.commands}
    assert {"activate", "extinguish", "search"} <= verbs
    assert not {"activa", "exting", "examin"} & verbs
    assert with_whole_verb("charge gun", ["charge OBJ", "inventory"]) == "charge gun"


def test_an_empty_episode_is_not_won_and_a_skipped_search_is_told():
    told = explain_run("belfry", NO_SEARCH, commands=[Transcript([]), Transcript(["w", "w"])])
    assert told.summary[0] == "0 of 2 episodes were won."
    assert "No mistake was searched for" in told.failures[0]["text"]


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


@pytest.mark.slow
def test_steps_are_drawn_again_until_they_agree_with_a_log(story, tmp_path):
    path, commands = story("zork1"), [*SMASHED_LAMP[:28], *["kill troll with knife"] * 6]
    replies, scores = in_jericho(path, commands, seed=987_654)
    log = Transcript(commands[: len(replies)], 12, replies, scores)  # as if its harness drew too
    told = explain_run(path, NO_SEARCH, commands=[log], out=tmp_path)
    record = json.loads((tmp_path / "trajectories.jsonl").read_text())
    assert [step["text"] for step in record["steps"]] == [reply.strip() for reply in replies]
    assert record["luck"] and "drawn again" in told.notes[0]
    assert explain_run(tmp_path, NO_SEARCH).failures == told.failures


def test_nothing_is_claimed_past_a_reply_that_the_game_does_not_give(solution):
    log = Transcript(solution, 1, [None] * 5 + ["You fall into a pit."] + [None] * 10)
    told = explain_run("belfry", commands=[log])
    assert ([goal["goal"] for goal in told.temporal], told.repairs) == ([4], [])
    assert 'where the log has "You fall into a pit."' in told.failures[0]["text"]
    with pytest.raises(UserError, match=r"not what belfry does\. Step 0"):
        explain_run("belfry", commands=[Transcript(["north"], 1, ["You fall into a pit."])])


def test_a_number_that_chance_picks_is_shown_and_the_rest_explained():
    log = read_transcripts(STORIES / "gulls.jsonl")
    told = explain_run(STORIES / "gulls.z5", ExplainConfig(repair_budget=300), commands=log)
    assert 'where the log has "... slipway. There are 2829 gulls."' in told.notes[0]
    assert edit_of(told.repairs[0]) == ("delete", 2, "jump")


def test_a_log_that_goes_on_after_a_death_is_several_episodes():
    with hexjax.Game("belfry", valid_actions="off") as game:
        lives = [[*hexjax.play(game, each)][1:] for each in (["west", "west"], ["north"])]
    replies = [turn.observation.text for turns in lives for turn in turns]
    log = Transcript(["west", "west", "north"], None, replies)
    told = explain_run("belfry", NO_SEARCH, commands=[log])
    assert [failure["end"] for failure in told.failures] == ["death", "limit"]


@pytest.mark.slow
def test_the_example_ends_with_its_agents_failures(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/explain_any_agent.py"))["main"]()
    printed = capsys.readouterr().out
    assert all(f"Episode {number} " in printed for number in range(3))
    assert "0 of 3 episodes were won." in printed


def test_the_page_shows_the_repair_that_was_just_printed(tmp_path):
    episodes = [Transcript(["north"]), Transcript(["west", "west"])]
    explain_run("belfry", NO_SEARCH, commands=episodes, out=tmp_path)
    assert "was a mistake" not in (tmp_path / "report.html").read_text()
    assert main(["explain", str(tmp_path), "--episode=1", "--repair-budget=100"]) == 0
    assert "was a mistake" in (tmp_path / "report.html").read_text()


def test_many_episodes_are_summed_up(solution, tmp_path, capsys):
    episodes = [Transcript(solution, 3), *[Transcript(["west", "West"], 4)] * 2]
    write_transcripts(path := tmp_path / "episodes.txt", episodes)  # known by what it holds
    flags = [f"--commands={path}", f"--out={tmp_path / 'told'}", "--repair-budget=300"]
    assert main(["explain", "belfry", *flags]) == 0
    printed = capsys.readouterr().out
    assert "1 of 3 episodes were won." in printed
    assert '2 played "west" in the riverbank: episodes 1 and 2.' in printed
    assert [*read_contents(tmp_path / "told").shown] == [0, 1, 2]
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


@pytest.mark.slow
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
    assert "on 15 points, not on 5" in texts[0] and '"south"' not in texts[0]


def test_rooms_that_share_a_title_are_told_apart(story):
    commands = ["north", "west"]
    with hexjax.Game(story("detective")) as game:
        lines = purposes(game, play_commands(game, extract_by_rules, commands, None))
        *_, turn = hexjax.play(game, commands)
    assert lines[1] == "10 points, on getting one room further."
    assert worded(ROOM, turn.graph)[1] == 'I am in room 2 of those called "outside"'


def mistakes_in(game, commands, seed=None, **settings):
    told = explain_run(game, ExplainConfig(**settings), commands=[Transcript(commands, seed)])
    return [Edit(*m["edits"][0].values()) for repair in told.repairs for m in repair["mistakes"]]


def test_another_way_that_wins_is_no_accident():
    commands = ["take letter", "north", "row", "creep", "up", "east"]
    assert mistakes_in("courier", commands, 161576974) == [("replace", 4, "down")]


@pytest.mark.slow
def test_another_way_that_only_shifts_the_later_moves_is_one(story):
    commands = ["take paper", "read paper", "w", "n", "e", "n", "n", "e", "w", "n"]
    assert mistakes_in(story("detective"), commands) == [("replace", 9, "e")]


@pytest.mark.slow
def test_a_repair_may_make_the_players_retries_needless(story):
    commands = (
        "north/east/open window/west/west/take lamp/move rug/open trap door/turn on lamp/down/"
        "north/attack troll with sword/hit troll with lamp/talk to troll/east/kill troll/west"
    )
    assert mistakes_in(story("zork1"), commands.split("/")) == [("insert", 5, "take sword")]


@pytest.mark.slow
def test_of_two_cookings_the_second_is_blamed_even_on_a_small_budget():
    cooking = "cook yellow onion with stove"
    commands = ["open plain door", "go north", "open fridge", "take yellow onion from fridge"]
    commands += [cooking, *["close fridge", "open fridge"] * 40, cooking]
    found = mistakes_in("cooking-4-test", commands, 661058651, repair_budget=600)
    assert found == [("delete", len(commands) - 1, cooking)]


def test_causes_that_differ_only_by_their_things_are_counted_together():
    causes = ['played "eat pear" in the hall', 'played "eat fig"', *['left out "take key"'] * 2]
    blames = [Blame(None, {"episode": n}, [cause]) for n, cause in enumerate(causes)]
    assert commonest(blames, 4, 0)[1:] == [
        '2 played "eat ...": episodes 0 and 1.',
        '2 left out "take key": episodes 2 and 3.',
    ]


def test_a_last_step_that_loses_less_leads_to_the_mistake_before_it():
    commands = ["take letter", "north", "row", "creep", "up", "west"]
    found = mistakes_in("courier", commands, 161576974)
    assert found == [("replace", 4, "down"), ("replace", 5, "east")]


@pytest.mark.slow
def test_a_command_that_only_lets_a_turn_pass_is_told_as_a_wait(story):
    commands = (
        "read order/examine door/read symbols/open door/push the mountain symbol/southwest/look/"
        "open cabinet/read letter/go through the small door/southwest/look/south/look/west/"
        "east/east"
    )
    assert mistakes_in(story("deephome"), commands.split("/")) == [("insert", 14, "wait")]
