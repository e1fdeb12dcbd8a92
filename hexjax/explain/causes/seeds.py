"""Checking a transcript against the game, and finding its seed."""

import re
from typing import NamedTuple

from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.english import quote
from hexjax.games import Outcome
from hexjax.games.transcripts import Transcript
from runjax import UserError

_SEEDS = (*range(1000), 1234, 12345)
_BUDGET = 50_000  # commands
_AT_ONCE = 16
_RIVALS = 100  # seeds that are tried for an exact fit, though one fits loosely


class _Fit(NamedTuple):
    steps: int
    """How many go as recorded."""
    exact: int
    """How many of their replies are the same to the letter."""
    difference: str | None = None


def matching_seed(replayer: Replayer, transcript: Transcript, preferred: int, episode: int) -> int:
    """`preferred`, or else the lowest seed, that gives every recorded reply and score."""
    seeds = [preferred, *(seed for seed in _SEEDS if seed != preferred)]
    limit, fits = replayer.played + _BUDGET, dict[int, _Fit]()
    while len(fits) < len(seeds) and replayer.played < limit:
        batch = seeds[len(fits) :][: _AT_ONCE if fits else 1]
        plans = [_fit(replayer, replayer.opening(seed), transcript) for seed in batch]
        fits |= zip(batch, replayer.run(plans), strict=True)
        best = max(fits, key=lambda seed: fits[seed][:2])
        is_sure = best == transcript.seed or fits[best].exact == len(transcript.commands)
        if not fits[best].difference and (is_sure or len(fits) > _RIVALS):
            break
    if not fits[best].difference:
        return best
    step, _, difference = fits[best := best if transcript.seed is None else preferred]
    name = replayer.game.name
    raise UserError(
        f'episode {episode} is not what {name} does: under seed {best}, step {step} ("'
        f'{transcript.commands[step][:60]}") {difference}. None of {len(fits):,} seeds fits; '
        "check the game, and give the episode's seed"
    )


def _fit(replayer: Replayer, frame: Outcome, told: Transcript) -> Plan[_Fit]:
    unknown, exact = [None] * len(told.commands), 0
    records = zip(told.commands, told.replies or unknown, told.scores or unknown, strict=True)
    for step, (command, reply, score) in enumerate(records):
        frame = yield from replayer.play(frame, command)
        # A command that was refused, or that came after the game's end, has no reply of ours.
        ours, theirs = _letters(frame.text), _letters(reply if reply and frame.text else frame.text)
        # A record may have cut a reply short, or kept the prompt and status line around it.
        if ours not in theirs and not ours.startswith(theirs):
            return _Fit(step, exact, f"gets {quote(frame.text)}, not {quote(reply or '')}")
        if score is not None and score != frame.score:
            return _Fit(step, exact, f"leaves the score at {frame.score}, not {score}")
        exact += ours == theirs
    return _Fit(len(told.commands), exact)


def _letters(text: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m|\W", "", text.lower())
