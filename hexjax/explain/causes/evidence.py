"""Recorded replies and scores as evidence: finding the random numbers under which they come."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from hexjax.explain.causes.replay import Budget, Plan, Replayer
from hexjax.explain.english import quote
from hexjax.games import Outcome
from hexjax.games.transcripts import CommandFile, Transcript
from hexjax.knowledge.playing import waits_for_enter

_SEEDS = (*range(1000), 1234, 12345)
_BUDGET = 20_000  # commands, for finding the seed of the opening
_AT_ONCE = 25
_DRAWS = 100, 3000  # of one step's random numbers: if they all give one reply, and if not
_NEARLY = 0.8  # the share of words that agree, where chance picks the others
_CONTEXT = 3  # words
_DIFFERS, _LOOSE, _EXACT = range(3)


class Followed(NamedTuple):
    """An episode of a transcript, as far as the game agrees with it."""

    commands: list[str]
    seed: int
    luck: dict[int, int]
    """By step, the seed whose first random numbers it gets in place of its own."""
    blanks: list[int]
    """The steps before which a file's blank line was skipped."""
    passed: list[str]
    """How replies differ in words that chance picks, to no effect that can be seen."""
    differs: str | None = None
    """How the step after the last one differs, if it does."""


class _Step(NamedTuple):
    command: str
    reply: str | None
    score: int | None
    is_last: bool
    is_blank_line: bool


def follow(replayer: Replayer, told: Transcript, seed: int) -> Iterator[Followed]:
    """Under `seed`, or another if the log gives none. A log that has replies after the game's end
    is of several episodes."""
    unknown, is_file = [None] * len(told.commands), isinstance(told, CommandFile)
    rows = zip(told.commands, told.replies or unknown, told.scores or unknown, strict=True)
    steps = [
        _Step(*row, at == len(unknown) - 1, is_file and not row[0]) for at, row in enumerate(rows)
    ]
    is_seed_known = told.seed is not None
    while True:
        (episode,) = replayer.run([_follow(replayer, steps, seed)])
        if episode.differs and not is_seed_known:
            (other,) = replayer.run([_follow(replayer, steps, _best_seed(replayer, steps))])
            episode = max(episode, other, key=lambda each: (not each.differs, len(each.commands)))
        steps = [] if episode.differs else steps[len(episode.commands) + len(episode.blanks) :]
        if not any(step.reply or (step.score is not None and not step.is_last) for step in steps):
            for step in steps:  # a repair may let the game last until them
                episode.blanks.extend([len(episode.commands)] * step.is_blank_line)
                episode.commands.extend([step.command] * (not step.is_blank_line))
            yield episode
            return
        yield episode
        seed, is_seed_known = episode.seed, False  # a harness may start again under any seed


def _best_seed(replayer: Replayer, steps: list[_Step]) -> int:
    """The first that agrees for longest. An opening may deal what no later draw can change."""

    def fit(seed: int) -> Plan[tuple[bool, int]]:
        frame = replayer.opening(seed)
        for at, step in enumerate(steps):
            frame = yield from replayer.play(frame, step.command)
            if not (agrees := _agreement(frame, step)) or frame.ending:
                return bool(agrees), at
        return True, len(steps)

    fits, budget = {0: (False, 0)}, Budget(_BUDGET)
    for seeds in (_SEEDS[at : at + _AT_ONCE] for at in range(0, len(_SEEDS), _AT_ONCE)):
        if budget.left > 0 and not max(fits.values())[0]:
            found = replayer.run([budget.limit(fit(seed)) for seed in seeds])
            fits |= {seed: each for seed, each in zip(seeds, found, strict=True) if each}
    return max(fits, key=fits.__getitem__)


def _follow(replayer: Replayer, steps: list[_Step], seed: int) -> Plan[Followed]:
    frame, episode = replayer.opening(seed), Followed([], seed, {}, [], [])
    for step in steps:
        if frame.ending:
            break
        if step.is_blank_line and not waits_for_enter(replayer.observe(frame)):
            episode.blanks.append(len(episode.commands))
            continue
        draws: dict[int | None, Outcome] = {None: (yield from replayer.play(frame, step.command))}
        at, best, needed, most = len(episode.commands), None, _EXACT, _DRAWS[0]
        while _agreement(draws[best], step) < needed and len(draws) < most:
            seeds, needed = range(len(draws), len(draws) + _AT_ONCE), _LOOSE
            drawn = yield from replayer.try_under(frame, step.command, seeds)
            draws |= zip(seeds, drawn, strict=True)
            best = max(best, *seeds, key=lambda each: _agreement(draws[each], step))
            most = _DRAWS[1] if any(each.text != draws[None].text for each in drawn) else most
        frame = draws[best]
        if not _agreement(frame, step):
            difference = f'Step {at}, "{step.command[:60]}", {_difference(frame, step)}'
            if not _is_left_to_chance([*draws.values()], step):
                return episode._replace(differs=difference)
            episode.passed.append(difference)
        episode.commands.append(step.command)
        episode.luck.update({} if best is None else {at: best})
    return episode


def _agreement(frame: Outcome, step: _Step) -> int:
    # A command that was refused has no reply of ours.
    ours, theirs = map(_letters, (frame.text, (frame.text and step.reply) or frame.text))
    if step.score not in (None, frame.score):
        return _DIFFERS
    # A log may keep a prompt around a reply, or cut it short; but an ending needs evidence.
    is_cut = ours.startswith(theirs) and (step.is_last or not frame.ending)
    return _EXACT if ours == theirs else _LOOSE if ours in theirs or is_cut else _DIFFERS


def _is_left_to_chance(draws: list[Outcome], step: _Step) -> bool:
    """Whether the draws differ from one another in their words alone, and little from the log."""
    ours = draws[0]
    is_near = _matcher(ours, step).ratio() >= _NEARLY and step.score in (None, ours.score)
    return is_near and len({d.world for d in draws}) == 1 < len({d.text for d in draws})


def _difference(frame: Outcome, step: _Step) -> str:
    if _agreement(frame, step._replace(score=None)):
        return f"leaves the score at {frame.score}, where the log has {step.score}."
    start = next(ours for how, ours, *_ in _matcher(frame, step).get_opcodes() if how != "equal")
    start = max(start - _CONTEXT, 0)
    ours, theirs = (
        quote(" ".join(["..."] * bool(start) + text.split()[start:]))
        for text in (frame.text, step.reply or "")
    )
    return f"gets {ours}, where the log has {theirs}"


def _matcher(frame: Outcome, step: _Step) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, frame.text.split(), (step.reply or "").split(), False)


def _letters(text: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m|\W", "", text.lower())
