"""GPT-2's cache, scores and beams against whole forward passes; and CALM's files."""

import functools
import itertools

import jax
import numpy as np
import pytest

from hexjax.language import (
    GPT2,
    ActionModel,
    Architecture,
    Context,
    Move,
    load_pretrained,
    read_transcript,
    walkthrough_moves,
)
from hexjax.language.actions import Prompter, command_loss
from hexjax.language.continuations import score_continuations, search_continuations
from hexjax.language.padding import pad
from hexjax.language.pretrained import with_calm_marks
from hexjax.language.transcripts import write_transcript
from runjax import UserError

MODULE = GPT2(Architecture(4, 16, 8, 16, layers=2, heads=2, norms_first=True))
CONTEXT, PADDED, END = [2, 1, 3], np.array([2, 1, 3, 0, 2]), 0
HALL = Context("Hall", "north", "A den. A lamp is here.")


@pytest.fixture(scope="module")
def params():
    return jax.jit(MODULE.init)(jax.random.key(1), PADDED)


@pytest.fixture(scope="module")
def every_ending(params):
    """By whole forward passes, the score of each continuation of one to three tokens and END."""
    endings = [(*some, END) for n in (1, 2, 3) for some in itertools.product((1, 2, 3), repeat=n)]
    ids = np.array([[*CONTEXT, *ending, *[END] * (4 - len(ending))] for ending in endings])
    logs = np.asarray(jax.nn.log_softmax(jax.jit(MODULE.apply)(params, ids)))
    return {
        ending: sum(row[len(CONTEXT) - 1 + at, token] for at, token in enumerate(ending))
        for ending, row in zip(endings, logs, strict=True)
    }


def test_the_cache_gives_what_a_whole_pass_does(params):
    read = functools.partial(MODULE.apply, params, method="read")

    @jax.jit
    def both_ways(ids):
        _, cache = read(ids[:, :3], cache=MODULE.empty_cache(6, (2,)))
        return read(ids[:, 3:], cache=cache, slot=3)[0], read(ids)[0][:, 3:]

    np.testing.assert_allclose(*both_ways(np.array([[1, 2, 3, 1], [3, 3, 0, 2]])), atol=1e-5)


def test_scores_of_many_commands_equal_whole_passes(params, every_ending):
    tokens = np.array([[*ending, *[-1] * (4 - len(ending))] for ending in every_ending])
    score = jax.jit(functools.partial(score_continuations, MODULE))
    scores = score(params, PADDED, 3, tokens.clip(0), tokens >= 0)
    np.testing.assert_allclose(scores, list(every_ending.values()), atol=1e-4)


@pytest.mark.parametrize("beams", [2, 3])
def test_beams_equal_a_plain_beam_search(params, every_ending, beams):
    @functools.cache
    def score(tokens):
        ids = np.array([*CONTEXT, *tokens, *[END] * (4 - len(tokens))])
        logs = np.asarray(jax.nn.log_softmax(forward(params, ids)))
        return sum(logs[len(CONTEXT) - 1 + at, token] for at, token in enumerate(tokens))

    forward, live, ended = jax.jit(MODULE.apply), [()], []
    for _ in range(3):
        live = sorted([(*some, t) for some in live for t in (1, 2, 3)], key=score)[::-1][:beams]
        ended += [(*some, END) for some in live]
    expected = sorted(ended, key=every_ending.get, reverse=True)[:beams]
    search = functools.partial(search_continuations, MODULE, end=END, beams=beams, steps=4)
    found = jax.jit(search)(params, PADDED, 3)
    assert [tuple(row[: row.index(END) + 1]) for row in found.tokens.tolist()] == expected
    np.testing.assert_allclose(found.scores, [every_ending[e] for e in expected], atol=1e-4)


def test_prompts_are_calms_or_a_plain_transcript(tiny_models):
    plain = load_pretrained(tiny_models / "gpt2")
    marked = with_calm_marks(plain).tokenizer

    def prompt(tokenizer, context, max_length=128):
        return tokenizer.decode(Prompter(tokenizer, max_length).context(context))

    assert prompt(plain.tokenizer, HALL) == " Hall\n> north\n A den. A lamp is here.\n>"
    assert prompt(marked, HALL) == "[CLS] Hall[SEP] north[SEP] A den. A lamp is here.[SEP]"
    assert prompt(marked, HALL, 32) == "[CLS]all[SEP] north[SEP]s here.[SEP]"
    printed = Prompter(marked, 128).context(("[SEP]", "", "[CLS]"))
    assert printed.count(marked.sep_token_id) == 3 and printed.count(marked.cls_token_id) == 1


def test_the_loss_is_minus_the_score(tiny_models):
    model = with_calm_marks(load_pretrained(tiny_models / "gpt2"))
    commands = ["take lamp", "up"]
    scores, none = ActionModel(model).score([HALL, HALL], [commands, []])
    examples = [Prompter(model.tokenizer, 128).example(Move(HALL, text)) for text in commands]
    steady = GPT2(
        Architecture(**vars(model.module.architecture) | {"dropout": 0, "attention_dropout": 0})
    )
    losses = jax.jit(functools.partial(command_loss, steady))(
        model.params, pad(examples, 3, 64), jax.random.key(0)
    )
    np.testing.assert_allclose(losses, [*-scores, 0], atol=1e-3)
    assert len(none) == 0
    for contexts, wrong in (([HALL], ["take lamp"]), (HALL, [[]] * 3), ([HALL], [["a" * 200]])):
        with pytest.raises(UserError):
            ActionModel(model).score(contexts, wrong)


def test_transcripts_in_either_spelling(tmp_path):
    file, moves = (
        tmp_path / "game.txt",
        [Move(HALL, "take lamp"), Move(Context("", "", "Hall"), "up")],
    )
    write_transcript(file, moves)
    assert read_transcript(file) == moves
    line = "[STATE] Hall [ACTION] north [STATE] A den. A lamp is here. [ACTION] take lamp\r\n\r\n"
    file.write_text(line, "utf-8-sig")
    assert read_transcript(file) == moves[:1]
    for broken in (
        "Hall [SEP] a [SEP] b [SEP] c [SEP] d",
        "[CLS] a [SEP] b [SEP] c [SEP]",
        line[:-4] * 2,
    ):
        file.write_text(line + broken)
        with pytest.raises(UserError, match="line 3"):
            read_transcript(file)


def test_a_walkthrough_gives_each_command_after_the_texts_that_led_to_it(story):
    import jericho

    env = jericho.FrotzEnv(str(story("905")))
    texts = [env.reset()[0], *(env.step(command)[0] for command in env.get_walkthrough())]
    moves = walkthrough_moves("905")
    assert [move.context.next_observation for move in moves] == [t.strip() for t in texts[:-1]]
    for before, move in itertools.pairwise(moves):
        assert move.context[:2] == (before.context.next_observation, before.command)
    assert "south" in [move.command for move in moves]
    with pytest.raises(UserError, match="no walkthrough"):
        walkthrough_moves("belfry")
