"""The report's data, and the page itself in headless Chromium."""

import itertools
import json
import tracemalloc

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import hexjax
from hexjax.explain import sentence
from hexjax.explain.report.contents import read_contents
from hexjax.explain.report.page import write_report, write_tuning_report
from hexjax.knowledge import Facts, KnowledgeGraph
from hexjax.training.folder import KIND
from runjax import UserError, runs

HOSTILE = "</script><!--<script>window.ran=1</script><img src=x onerror='window.ran=1'>&amp;{{7*7}}"
AGENT_FIELDS = ("value", "alternatives", "explanation", "substrings", "attention")
TAKE_LAMP, UNLOCK, LAST = 2, 12, 15
EXPLANATIONS = {
    "game": "belfry",
    "episodes": 1,
    "explainer": "replay",
    "top_k": 3,
    "settings": {},
    "notes": ["No language model was given."],
    "temporal": [
        {
            "episode": 0,
            "goal": goal,
            "kind": kind,
            "reward": reward,
            "causes": [TAKE_LAMP, 3],
            "route": [0, 1],
            "waits_from": None,
            "minimal": [0, 1, TAKE_LAMP, 3, goal],
            "headline": f"It scored at step {goal}.",
            "claims": [
                {"step": TAKE_LAMP, "text": "I took the lamp.", "verified": True, "needed_for": 3},
                {"step": 3, "text": "I lit it.", "verified": False, "needed_for": None},
            ],
            "escape": escape,
            "text": "All of it.",
            "filtered": {"bayes+semantic": {"causes": [1, 2], "text": "Some of it."}},
        }
        for goal, kind, reward, escape in [
            (UNLOCK, "loss", 0, {"step": 7, "command": "east", "text": "East was safe."}),
            (LAST, "victory", 20, None),
        ]
    ],
    "faithfulness": {
        "attention": {"comprehensiveness": 0.25, "sufficiency": 0.1, "sufficiency_error": 0.012},
        "random_nearby": {"comprehensiveness": -0.01, "sufficiency": 0.3},
    },
    "sanity": {
        "steps": 400,
        "episodes": 16,
        "probability": 0.45,
        "overlap": 0.3,
        "chance_overlap": 0.25,
        "rank_correlation": 0.1,
    },
    "ablation": {
        "bayes": {"precision": 0.5, "recall": 0.9, "length": 3.2, "goals": 31, "needed": 47},
        "rewarded": {"precision": None, "recall": None, "length": 0},
    },
}
REPAIR = {"episode": 0, "edit": "insert", "command": "x", "score": 1, "ending": None, "luck": False}
FAILURE = {"episode": 0, "score": 0, "end": "limit", "unsearched": []}


def record(turns):
    """An episode as `hexjax evaluate` writes it, with attention that falls off along the graph."""
    steps = []
    for before, after in itertools.pairwise(turns):
        seen, triples = before.observation, before.graph.triples()
        current = list(itertools.chain(*before.graph.subgraphs().values()))
        weights = {triple: 0.5 ** (rank + 1) for rank, triple in enumerate(current)}
        command = after.observation.command
        steps.append(
            {
                "look": seen.look,
                "inventory": seen.inventory,
                "triples": triples,
                "attention": [weights.get(triple, 0) for triple in triples],
                "value": 1.5 * (len(steps) % 9),
                "command": command,
                "alternatives": [
                    {"command": command, "probability": 0.7},
                    {"command": "wait", "probability": 0.2},
                ],
                "explanation": [
                    {"triple": triple, "sentence": sentence(triple), "weight": weights[triple]}
                    for triple in current[:3]
                ],
                "substrings": [
                    {"text": text, "weight": 0.2}
                    for text in (seen.look.strip()[-20:], seen.command)
                    if text
                ],
                "text": after.observation.text,
                "score": after.observation.score,
            }
        )
    last, opening = turns[-1].observation, turns[0].observation.text
    ending = {"emulator_seed": 1, "score": last.score, "end": last.ending or "limit"}
    return ending | {"trained_steps": 1600, "opening": opening, "steps": steps}


def save(folder, episodes, explanations=None):
    (folder / "trajectories.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in episodes))
    if explanations:
        (folder / "explanations.json").write_text(json.dumps(explanations))
    return folder


def written(folder, episode=None):
    write_report(folder, episode)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def turns(solution):
    with hexjax.Game("belfry", valid_actions="off") as game:
        return list(hexjax.play(game, solution))


@pytest.fixture
def won(turns):
    return record(turns)


@pytest.fixture
def reasoned(won):
    """With a tested reason at every other step, and a last command that was not a likely one."""
    for number, step in enumerate(won["steps"]):
        reasons = [why | {"probability_without": 0.2} for why in step["explanation"][: number % 2]]
        step |= {"explanation": reasons, "because": f"reason {number}.", "probability": 0.7}
    others = [{"command": f"wait {number}", "probability": 0.19} for number in range(5)]
    won["steps"][LAST] |= {"command": "ring great", "wording": "ring bell", "probability": 0.02}
    won["steps"][LAST] |= {"alternatives": others, "text": "Dong.\n" * 9 + "The end."}
    return won


@pytest.fixture
def run(tmp_path):
    with runs.writing(tmp_path / "run", KIND, {"agent": "hex-rl", "game": "belfry"}) as run:
        for step in range(1, 4):
            run.log({"env_steps": 800 * step, "mean_score": step, "valid_share": 0.5})
        run.write_summary({"env_steps": 2400, "episodes": 9, "mean_score": 3.0, "max_score": 50})
    return run.path


@pytest.fixture
def crowded(won):
    """500 steps along a row of 40 rooms, which leave 150 triples behind."""
    steps, older = [], []
    for index in range(500):
        room = f"room {index // 13}"
        here = [[f"{thing} of {room}", "in", room] for thing in ("rug", "vase", "map")]
        if index and index % 13 == 0:
            older += [*steps[-1]["triples"][-4:-1], [room, "east", f"room {index // 13 - 1}"]]
        triples = [*older, *here, ["you", "in", room]]
        steps.append(won["steps"][index % LAST] | {"triples": triples, "attention": []})
    return won | {"steps": steps}


def test_a_run_that_is_not_evaluated_has_curves_and_says_what_is_next(run):
    page = written(run)
    assert all(part in page for part in ("2,400", "<svg", "hexjax evaluate"))
    assert "<script" not in page
    (run / "summary.json").unlink()
    (run / "metrics.jsonl").unlink()
    assert "hex-rl on belfry" in written(run)


def test_old_episodes_stand_under_their_own_step_count(run, won):
    top, _, learning = written(save(run, [won])).partition('<section id="learning">')
    assert ("1,600" in top, "2,400" in top, "2,400" in learning) == (True, False, True)
    assert "trained further" in top
    assert "trained further" not in written(save(run, [won | {"trained_steps": 2400}]))


def test_curves_have_captions_and_the_games_maximum(run):
    page = written(run)
    assert page.count("<figcaption") == 2
    assert "maximum, 50." in page


def test_the_verdict_says_what_was_tested(run, turns, reasoned):
    def verdict(*files):
        return written(save(run, *files)).partition('id="lead">')[2].partition("<")[0]

    def checked(**figures):
        sanity = {"drawn": 400, "confidence": 0.5, "lead": 0.2, "lead_error": 0.05} | figures
        return verdict([reasoned], EXPLANATIONS | {"sanity": EXPLANATIONS["sanity"] | sanity})

    assert "no independent check yet" in verdict([record(turns)])
    assert checked(lead_error=0.3).startswith("Do not trust the reasons")
    assert checked(confidence=0.1).startswith("This agent is too near random")
    assert checked(choice=0).startswith("The reasons cannot be checked")
    assert checked(steps=9).startswith("Only 9 of 400 steps")
    assert checked() == (
        "The reasons pass their check: with only them a command has a probability of 0.35, and "
        "by chance at best 0.15 (a lead of 0.20 ± 0.05, at 400 steps of 16 episodes). "
        "Chance is the rows random, random_nearby and other_steps. "
        "Replays of the game confirm 2 of 4 causes."
    )
    page = " ".join(written(run).split())
    assert "400 steps of 16 episodes" in page
    assert "31 rewards and victories in 1 episode, which have 47 causes" in page


def test_a_tuning_run_has_curves(tmp_path):
    with runs.writing(tmp_path, "hexjax finetune", {"model": "gpt2"}) as run:
        run.log({"step": 1, "loss": 2.0, "gradient_norm": 1.0})
        run.write_summary({"steps": 1, "epochs": 1, "sequences": 8, "device": "cpu", "games": []})
        write_tuning_report(run)
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_named_episode_comes_before_the_first_the_best_and_a_death(run, won):
    endings = [(5, "limit"), (0, "limit"), (50, "victory"), (9, "death"), (1, "death")]
    save(run, [won | {"score": score, "end": end} for score, end in endings])
    for first, numbers in [(None, [0, 2, 3]), (1, [1, 0, 2, 3]), (3, [3, 0, 2])]:
        episodes = read_contents(run, first).packed()["episodes"]
        assert [episode["number"] for episode in episodes] == numbers
        assert [episode["number"] for episode in episodes if episode["best"]] == [2]
    with pytest.raises(UserError, match="no readable episode 5"):
        write_report(run, 5)
    with pytest.raises(UserError, match=r"has no config\.json"):
        write_report(run / "nowhere")


def test_the_order_of_fields_does_not_matter(run, won):
    save(run, [won, dict(reversed((won | {"score": 99, "notes": []}).items()))])
    assert read_contents(run).scores == [50, 99]


@pytest.mark.parametrize(
    "line",
    [
        b'{"score": 99, "end": "limit", "steps": [{"comm',
        b'{"score": 99, "end": "limit", "steps": [{"comm]}\n',
        b'{"score": 99, "end": "limit", "steps": [{"triples": [[1]]}]}\n',
        b'{"score": Infinity, "end": "limit", "steps": []}\n',
        b"\xff\x00\n",
        b"[]\n",
        b'{"emulator_seed": 1, "score": 9, "end": "limit", "steps": [], "opening": "\\ud800"}\n',
    ],
)
def test_damaged_trajectories_are_reported_on_the_page(run, won, line):
    (run / "trajectories.jsonl").write_bytes(line)
    assert "cut off or damaged" in written(run)
    (run / "trajectories.jsonl").write_bytes(f"{json.dumps(won)}\n".encode() + line)
    assert "cut off or damaged" in written(run)
    assert list(read_contents(run).shown) == [0]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(EXPLANATIONS)[:300],
        json.dumps(EXPLANATIONS).replace(f'"goal": {LAST}', '"goal": 99'),
        json.dumps(EXPLANATIONS | {"faithfulness": {"attention": {"sufficiency": "high"}}}),
        "null",
    ],
    ids=["cut off", "another episode's", "not a number", "not a record"],
)
def test_damaged_explanations_are_left_out(run, won, text):
    (save(run, [won]) / "explanations.json").write_text(text)
    page = written(run)
    assert "explanations.json is damaged" in page
    assert 'id="faithfulness"' not in page
    assert read_contents(run).packed()["episodes"][0]["goals"] == []


def test_things_in_a_room_of_the_same_title_are_older(run, won):
    graph = KnowledgeGraph()
    for description, things in (("Dim.", ("egg",)), ("Sunny.", ("tree", "leaf"))):
        seen = tuple((thing, "interactable") for thing in things)
        graph = graph.update(Facts("forest", description, things, (), seen), "north")
    triples = graph.triples()
    assert ("egg", "in", "forest") in triples
    step = won["steps"][0] | {"triples": triples, "attention": [0.1] * len(triples)}
    contents = read_contents(save(run, [won | {"steps": [step]}])).packed()
    _, _, objects, _ = contents["pool"][contents["episodes"][0]["steps"][0]["subgraphs"]]
    assert [contents["pool"][index].subject for index in objects] == ["tree", "leaf"]


def test_long_episodes_make_a_small_page_and_many_are_streamed(run, won, crowded):
    size = (save(run, [crowded]) / "trajectories.jsonl").stat().st_size
    assert len(written(run)) < 300_000 < size / 5
    peaks = []
    for count in (100, 2):
        save(run, [won] * count)
        tracemalloc.start()
        read_contents(run)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < 1.5 * peaks[1]


@pytest.fixture
def hostile(tmp_path, won):
    """Markup in every string that reaches the page."""
    triples = [["you", "in", HOSTILE], [HOSTILE, "in", HOSTILE], ["__proto__", HOSTILE, HOSTILE]]
    step = dict.fromkeys(("look", "inventory", "command", "text", "error"), HOSTILE) | {
        "triples": triples,
        "value": float("nan"),
        "score": 0,
        "alternatives": [{"command": HOSTILE, "probability": 1}],
        "explanation": [{"triple": triples[1], "sentence": HOSTILE, "weight": 1}],
        "substrings": [{"text": HOSTILE[:22], "weight": 1}],
        "because": HOSTILE,
    }
    claim = {"step": 0, "text": HOSTILE, "verified": True, "needed_for": 0, "command": HOSTILE}
    goal = {"goal": 0, "route": [], "headline": HOSTILE, "claims": [claim], "escape": claim}
    goal = EXPLANATIONS["temporal"][0] | goal
    explanations = EXPLANATIONS | {
        "game": HOSTILE,
        "notes": [f"`{HOSTILE}`"],
        "temporal": [goal | {"filtered": {HOSTILE: {"causes": [], "text": HOSTILE}}}],
        "faithfulness": {HOSTILE: {}},
        "ablation": {HOSTILE: {}},
        "purposes": {"0": [HOSTILE]},
        "summary": [HOSTILE],
        "repairs": [REPAIR | {"step": 0, "text": HOSTILE}],
        "failures": [FAILURE | {"text": HOSTILE}],
    }
    episode = won | {"opening": f"{HOSTILE}\u2028", "steps": [step]}
    return save(tmp_path, [episode], explanations)


def test_game_text_stays_text_in_the_report(hostile):
    page = written(hostile)
    assert page.count("<script") == page.count("</script") == 2
    assert not any(markup in page for markup in ("<!--", "<img", "innerHTML"))
    assert "default-src 'none'" in page


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, folder, episode=None, address="", width=1400, height=900):
        write_report(folder, episode)
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.get((folder / "report.html").as_uri() + address)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.driver.execute_script(script, selector)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        return self.step

    def click(self, selector):
        self.find(selector).click()
        return self.step

    @property
    def step(self):
        return int(self.find("#timeline").get_attribute("aria-valuenow"))


@pytest.fixture
def page(browser):
    """Fails a test whose page complained on the console, or asked for anything but itself."""
    browser.get("about:blank")
    browser.get_log("performance")
    yield Page(browser)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = [e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert browser.get_log("browser") == []
    assert {request["url"].rpartition("/")[2] for request in asked} == {"report.html"}


def test_keys_buttons_and_the_timeline_step(page, run, won):
    page.open(save(run, [won]))
    assert page.press(Keys.LEFT) == 0
    assert page.press(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.LEFT) == TAKE_LAMP
    assert page.each(".command") == ["take lamp"]
    assert page.press(Keys.END, Keys.HOME) == TAKE_LAMP  # they scroll, except on the timeline
    page.find("#timeline").send_keys(Keys.END)
    assert page.press(Keys.RIGHT) == LAST
    assert page.press(Keys.HOME) == 0
    ActionChains(page.driver).key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(
        Keys.SHIFT
    ).perform()
    assert page.step == next(index for index, step in enumerate(won["steps"]) if step["score"])
    clicked = [page.click(f"#{name}") for name in ("last", "previous", "first", "next")]
    assert clicked == [LAST, LAST - 1, 0, 1]
    assert page.click("#timeline") == 7


def test_every_step_shows_its_words_reasons_and_subgraphs(page, run, won, turns):
    page.open(save(run, [won]))
    for step, turn in zip(won["steps"], turns, strict=False):
        assert page.each("#read mark") == [quote["text"].strip() for quote in step["substrings"]]
        assert page.each("#read dd")[0] == step["look"].strip()
        sentences = [reason["sentence"] for reason in step["explanation"]]
        assert page.each("#reasons li > :nth-child(2)") == sentences
        assert page.each("#alternatives .drawn code") == [step["command"]]
        drawn = page.each(
            "#graph .edge", "[e.classList[1], e.firstChild.textContent.split(':')[0]]"
        )
        subgraphs = turn.graph.subgraphs()
        expected = [[name, ", ".join(triple)] for name in subgraphs for triple in subgraphs[name]]
        assert sorted(drawn) == sorted(expected)
        listed = page.each("#listing td:first-child")
        assert sorted(listed) == sorted(map(", ".join, step["triples"]))
        page.press(Keys.RIGHT)


@pytest.mark.parametrize(("dropped", "sizes"), [((), 6), (("attention",), 4)])
def test_edges_are_sized_by_attention_or_else_by_the_reasons(page, run, won, dropped, sizes):
    step = {name: value for name, value in won["steps"][UNLOCK].items() if name not in dropped}
    page.open(save(run, [won | {"steps": [step]}]))
    edges = "[Number(e.children[1].getAttribute('stroke-width')), e.firstChild.textContent]"
    drawn = sorted(page.each("#graph .edge", edges), reverse=True)
    assert drawn[0][1] == ", ".join(step["explanation"][0]["triple"]) + ": 50%"
    assert len({width for width, _ in drawn[:6]}) == sizes


def test_figures_are_rounded_once(page, run, won):
    shares = (0.7647, 0.2851)
    won["steps"][0]["alternatives"] = [{"command": str(p), "probability": p} for p in shares]
    page.open(save(run, [won], EXPLANATIONS | {"ablation": {"bayes": {"precision": 0.7647}}}))
    assert page.each("#alternatives li > :last-child") == ["76%", "29%"]
    assert page.each("#ablation .measured")[0].strip() == "0.76"


def test_claims_link_to_their_steps(page, run, won):
    page.open(save(run, [won], EXPLANATIONS))
    assert page.each(".headline") == [f"It scored at step {LAST}."]
    assert page.each(".claims .verified, .claims .unverified") == ["✓ verified", "? not verified"]
    assert page.click(".claims a") == TAKE_LAMP
    assert "I took the lamp." in page.find(".claims [aria-current]").text
    assert page.press(Keys.TAB, Keys.ENTER) == 3
    page.driver.back()
    WebDriverWait(page.driver, 10, 0.05).until(lambda _: page.step == TAKE_LAMP)
    assert page.click("#goals button") == UNLOCK
    assert page.click(".claims li:nth-child(3) a") == 7
    rows = "[e.cells[0].firstChild, ...e.querySelectorAll('td')].map(c => c.textContent.trim())"
    assert page.each("#trust tbody tr", rows) == [
        ["attention (shown here)", "0.350 ± 0.012", "0.250"],
        ["random nearby", "0.150", "\N{MINUS SIGN}0.010"],
        ["replay (shown here)", "The yardstick for the other rows"],
        ["bayes", "0.50", "0.90", "3.2"],
        ["rewarded", "\N{EN DASH}", "\N{EN DASH}", "0.0"],
    ]
    assert all(page.each("#trust tbody th small"))


def test_a_step_shows_because_and_for_and_a_failure_links_to_its_repair(page, run, reasoned):
    repair = REPAIR | {"step": 3, "text": "Light the lamp first."}
    told = EXPLANATIONS | {
        "purposes": {"0": [f"purpose {number}." for number in range(LAST + 1)]},
        "failures": [FAILURE | {"text": f"It was dark.\n{repair['text']}\nGo on."}],
        "repairs": [repair, repair | {"step": LAST + 1, "text": "Go on."}, repair | {"episode": 1}],
    }
    page.open(save(run, [reasoned], told))
    assert page.each("#failure li") == ["It was dark.", "Light the lamp first.", "Go on."]
    assert page.click("#failure a") == 3
    assert page.each(".why") == ["Because: reason 3.", "For: purpose 3."]
    assert page.each("#reasons li > :last-child") == ["20%"]
    assert page.click("#failure li:last-child a") == LAST


def test_the_card_hides_neither_the_played_command_nor_the_reply(page, run, reasoned):
    page.open(save(run, [reasoned]), address=f"#episode=0&step={LAST}", width=1280, height=800)
    assert page.each(".command, #alternatives .drawn code") == ["ring bell"] * 2
    assert max(page.each("#did, #did div", "e.scrollHeight - e.clientHeight")) <= 1
    assert max(page.each(".reply, .drawn", "e.getBoundingClientRect().bottom")) < 800


def test_the_address_keeps_the_step_and_owns_up_to_what_the_page_lacks(page, run, won):
    page.open(save(run, [won], EXPLANATIONS))
    page.press(*[Keys.RIGHT] * 5)
    page.find("nav a[href='#trust']").click()
    assert page.driver.current_url.endswith(f"#episode=0&step=5&outcome={LAST}")
    assert page.each("html", "e.scrollTop")[0] > 0
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.click(".claims a") == TAKE_LAMP
    page.driver.back()
    WebDriverWait(page.driver, 10, 0.05).until(lambda _: page.step == 7)
    assert not page.find("#missing").is_displayed()
    for address, words in [("7&step=3", "Episode 7 is not on"), ("0&step=99", "no step 99")]:
        page.open(run, address=f"#episode={address}")
        WebDriverWait(page.driver, 10, 0.05).until(
            lambda _, w=words: w in page.find("#missing").text
        )


def test_the_address_keeps_the_outcome(page, run, won):
    page.open(save(run, [won], EXPLANATIONS))
    page.click("#goals button")
    assert page.click(".claims a") == TAKE_LAMP
    page.driver.refresh()
    assert (page.step, page.each(".headline")) == (TAKE_LAMP, [f"It scored at step {UNLOCK}."])


def test_on_a_phone_a_loss_links_to_what_went_wrong_and_back_returns_there(page, run, won):
    told = EXPLANATIONS | {
        "failures": [FAILURE | {"text": "Light the lamp first."}],
        "repairs": [REPAIR | {"step": 3, "text": "Light the lamp first."}],
    }
    page.open(save(run, [won, won | {"score": 99}], told), address=f"#step={LAST}", width=360)

    def top():
        return page.each("#failure", "e.getBoundingClientRect().top")[0]

    assert page.find("#to-failure").is_displayed()
    assert top() > 900
    page.click("#did a")
    left_at = top()
    assert page.each(".controls", "e.getBoundingClientRect().bottom")[0] <= left_at < 300
    assert page.click("#failure a") == 3
    assert top() > 900
    page.driver.back()
    WebDriverWait(page.driver, 10, 0.05).until(
        lambda _: page.step == LAST and abs(top() - left_at) < 2
    )
    page.find("#episodes button:nth-child(2)").click()
    assert not page.find("#to-failure").is_displayed()


def test_marks_split_no_word_and_add_nothing_to_the_text(page, run, won):
    step = {
        "look": "The northern road runs north.",
        "substrings": [{"text": "north", "weight": 0.5}],
    }
    page.open(save(run, [won | {"steps": [won["steps"][0] | step]}]))
    assert page.each("mark", "e.nextSibling.textContent") == ["."]
    assert page.each("mark", "getComputedStyle(e, '::after').content") == ["none"]
    assert "“north” 50%" in page.find("#read-note").text


def test_the_page_follows_the_systems_dark_mode(page, run, won):
    page.open(save(run, [won]))
    colours = "['backgroundColor', 'color'].map(n => +getComputedStyle(e)[n].match(/\\d+/))"
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        for paper, ink in page.each("body, #did", colours):
            assert (ink - paper if scheme == "dark" else paper - ink) > 150


def test_episodes_are_chosen_by_the_caller_the_address_or_a_button(page, run, won):
    died = won | {"score": 0, "end": "death", "steps": won["steps"][:3]}
    save(run, [won, died, won | {"score": 0, "steps": []}], EXPLANATIONS)
    page.open(run, episode=2)
    assert page.each("#episodes b") == ["Episode 2", "Episode 0, the best", "Episode 1"]
    page.find("#episodes button:nth-child(3)").click()
    assert (page.click("#last"), page.each(".claims a")) == (2, [])
    page.driver.get("about:blank")
    page.open(run, episode=1, address="#episode=0&step=5")
    assert (page.step, page.each("#episodes [aria-pressed=true] b")) == (5, ["Episode 0, the best"])


def test_a_persons_commands_need_no_run(page, tmp_path, won):
    del won["trained_steps"]
    for step, name in itertools.product(won["steps"], AGENT_FIELDS):
        del step[name]
    explanations = EXPLANATIONS | {"faithfulness": {}, "sanity": None}
    page.open(save(tmp_path, [won], explanations))
    assert page.click(".claims a") == TAKE_LAMP
    assert page.each("h1") == ["Commands played on belfry"]
    assert page.each("#timeline .lane") == ["Score", "Causes"]
    assert page.each("#reasons, #alternatives, mark, #faithfulness, #learning") == []
    assert not any(word in page.find("main").text for word in ("undefined", "NaN", "null"))


def test_a_large_graph_is_readable_and_stays_put(page, run, crowded):
    page.open(save(run, [crowded]), address="#episode=0&step=300")
    place = "[e.dataset.name, e.getAttribute('transform')]"
    earlier = dict(page.each("#map .node", place))
    page.click("#last")
    assert len(page.each("#listing tbody tr")) > 150
    assert earlier.items() < dict(page.each("#map .node", place)).items()
    boxes = page.each("#graph .node text, #map text", "e.getBoundingClientRect().toJSON()")
    assert min(box["height"] for box in boxes) >= 10
    for a, b in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 3


def test_the_page_fits_a_phone(page, run, reasoned):
    page.open(save(run, [reasoned], EXPLANATIONS), address="#episode=0&step=3", width=360)
    assert page.each("#because", "e.getBoundingClientRect().bottom")[0] < 600
    assert 0 < page.each("#graph .badge", "e.getBoundingClientRect().right")[0] < 360
    assert page.click(".claims a") == TAKE_LAMP
    assert page.each("html", "e.scrollWidth - e.clientWidth") == [0]
    assert 0 < page.each(".command", "e.getBoundingClientRect().top")[0] < 900


def test_game_text_stays_text_in_a_browser(page, hostile):
    page.open(hostile)
    assert page.driver.execute_script("return window.ran") is None
    assert page.each("img, body script:not([type])") == []
    assert page.each(".command, .reply, .headline, #read dd:first-of-type") == [HOSTILE] * 4
    assert page.each("#failure a, #summary li") == [HOSTILE] * 2
    assert page.each("mark") == [HOSTILE[:22]]
    assert page.driver.title == f"Commands played on {HOSTILE}"
