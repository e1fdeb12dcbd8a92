"""Why not that command? What kept the agent from it, and what would have followed."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Literal, TypedDict, TypeVar

import numpy as np

from hexjax.config.explain import ExplainConfig
from hexjax.envs.batches import Batched
from hexjax.envs.observations import texts_of
from hexjax.explain.causes.edits import Edit
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.replay import Replayer
from hexjax.explain.english import count, quote, sentence
from hexjax.explain.reasoning.counterfactual import Change, Swap, spelt
from hexjax.explain.reasoning.policy import BATCH_SIZE, Policy
from hexjax.explain.reasoning.probing import Probe, play
from hexjax.explain.records import EpisodeRecord
from hexjax.explain.sources import Commands, Explained, opened
from hexjax.explain.trajectories import Trajectory
from hexjax.games import Outcome
from hexjax.games.commands import refusal, spelled_out
from hexjax.knowledge import Triple
from hexjax.knowledge.graph import titled
from hexjax.models.base import needs_of
from runjax import UserError, notebook

Verdict = Literal["played", "inexpressible", "masked", "outranked", "not drawn", "replayed"]
Name = TypeVar("Name", Triple, str)
HORIZON = 50  # commands that the agent plays on for
_LEAST_SHIFT = 0.05  # in log-odds
_MAX_LEFT_OUT = 4  # words of the user's, such as adjectives


class TripleShift(TypedDict):
    triple: Triple
    shift: float


class WordShift(TypedDict):
    word: str
    shift: float


@dataclasses.dataclass(frozen=True)
class Contrast:
    command: str
    instead: str
    said_as: str | None
    """`instead` in the agent's templates and words, with the same effect in the game."""
    verdict: Verdict
    probability: float | None
    """Of `command`; None for someone else's that the agent cannot say."""
    instead_probability: float
    triples: list[TripleShift]
    """How far deleting each moves the log-odds towards `instead`."""
    words: list[WordShift]
    """Likewise, the words of the texts that the agent read."""
    reply: str
    reward: int
    ending: str | None
    mean_score: float
    """Of ten games that the agent plays on from `command`, for 50 more. With no agent, the score
    that the episode's later commands reach."""
    instead_mean_score: float
    text: str

    def _repr_html_(self) -> str:
        return notebook.text(self.text)


def explain_instead(
    run: Explained,
    episode: int,
    step: int,
    instead: str,
    config: ExplainConfig | None = None,
    *,
    commands: Commands | None = None,
) -> Contrast:
    """Compares the command of a step with another."""
    instead = " ".join(instead.split())
    if error := refusal(instead) if instead else "it is empty":
        raise UserError(f"{instead!r} cannot be played: {error}")
    with opened(run, config, commands) as source:
        record, edit = source.record(episode), Edit("replace", step, instead)
        Trajectory.of(record).step(step)
        game = source.game_of(record.get("game"))
        if not (trained := source.player()):
            return _replayed(source.replayer(game), record, edit)
        with trained.open(game) as envs:
            return _asked(Policy(trained, envs.spec.slots), envs, record, edit, source.config)


def _asked(
    policy: Policy, envs: Batched, record: EpisodeRecord, edit: Edit, config: ExplainConfig
) -> Contrast:
    """The agent is taken back to the step, and plays on from each command."""
    commands = [step["command"] for step in record["steps"][: edit.step + 1]]
    seeds, limit, scores = [record["emulator_seed"]] * BATCH_SIZE, len(commands) + HORIZON, []
    for script in (commands, edit.apply(commands)):
        points: dict[int, int] = {}
        steps = play(
            policy, envs, seeds, limit, [script] * BATCH_SIZE, (config.seed, 0), quick=True
        )
        for index, played in enumerate(steps):
            points |= {at: each.reached.observation.points for at, each in played.items()}
            if index == edit.step:
                probe = played[0].probe
        scores.append(float(np.mean([*points.values()])))
    command, instead, game = commands[-1], edit.command, probe.envs.game
    (other,) = game.step_all([probe.episode.observation], [instead])
    own = _said_as(probe, command)
    said_as = own if _is_same(probe, command, instead) else _said_as(probe, instead)
    chance, other_chance = (
        text and float(probe.probability_if([Change()], text)[0]) for text in (own, said_as)
    )
    verdict = _verdict(probe, own, said_as, chance or None, other_chance or None)
    shifts: tuple[list[TripleShift], list[WordShift]] = [], []
    if own and said_as and chance and other_chance and verdict in ("outranked", "not drawn"):
        shifts = _shifts(probe, own, said_as, config.top_k)
    contrast = Contrast(
        command=command,
        instead=instead,
        said_as=said_as,
        verdict=verdict,
        probability=None if own is None else float(chance or 0),
        instead_probability=float(other_chance or 0),
        triples=shifts[0],
        words=shifts[1],
        reply=other.error or other.text,
        reward=other.points - probe.episode.observation.points,
        ending=other.ending,
        mean_score=scores[0],
        instead_mean_score=scores[1],
        text="",
    )
    is_among_valid = needs_of(policy.trained.agent).valid_actions
    return dataclasses.replace(contrast, text=_tell(contrast, is_among_valid))


def _replayed(replayer: Replayer, record: EpisodeRecord, edit: Edit) -> Contrast:
    """With no agent to ask, the episode's own later commands are played on."""
    (recording,) = replayer.run([Recording.record(replayer, Trajectory.of(record))])
    script = recording.script
    commands, (usual, other) = script.commands, replayer.run([script.play(), script.play((edit,))])
    before, after = other.own[edit.step].before, other.own[edit.step].after
    ends = [
        count(each.points, "point") + (f", ending {_how(end)}" if (end := each.end.ending) else "")
        for each in (other, usual)
    ]
    lines = [f'"{edit.command}" at step {edit.step} would have got {quote(after.text)}']
    for at, turn in [each for each in enumerate(other.own) if usual.mends(*each)][:1]:
        how = "fails" if turn.has_failed else "works"
        lines.append(f'Step {at}\'s "{turn.command}" then {how}: {quote(turn.after.text)}')
    lines.append(
        f"With the same commands after it, the episode ends on {ends[0]}; with "
        f'"{commands[edit.step]}", on {ends[1]}.'
    )
    return Contrast(
        command=commands[edit.step],
        instead=edit.command,
        said_as=edit.command,
        verdict="replayed",
        probability=None,
        instead_probability=0.0,
        triples=[],
        words=[],
        reply=after.text,
        reward=after.score - before.score,
        ending=after.ending,
        mean_score=usual.points,
        instead_mean_score=other.points,
        text="\n".join(lines),
    )


def _is_same(probe: Probe, one: str, other: str) -> bool:
    """Whether two commands are spelt alike, or change the world alike with the same reply."""
    one, other = spelled_out(one), spelled_out(other)
    if one == other or set(probe.envs.readings(one)) & set(probe.envs.readings(other)):
        return True
    first, second, idle = _after(probe, one, other, "look")
    return first.text == second.text and first.world == second.world != idle.world


def _said_as(probe: Probe, command: str) -> str | None:
    """The first wording that the mask lets through, or else the first."""
    first = None
    for wording in _wordings(probe, command):
        if not probe.is_masked(wording):
            return wording
        first = first or wording
    return first


def _wordings(probe: Probe, command: str) -> Iterator[str]:
    """The command itself, then less some words, then the valid actions with the same effect."""
    if probe.envs.readings(command):
        yield command
    verb, *rest = spelled_out(command).split() or [""]
    wanted, idle = _after(probe, command, "look")
    for length in range(min(len(rest), 5), max(len(rest) - _MAX_LEFT_OUT, 0) - 1, -1):
        for words in itertools.combinations(rest[::-1], length):  # nouns come last
            if probe.envs.readings(shorter := " ".join([verb, *words[::-1]])):
                (got,) = _after(probe, shorter)
                if (got.text, got.world) == (wanted.text, wanted.world):
                    yield shorter
    if wanted.world != idle.world:
        (valid,) = probe.envs.game.valid_actions_all([probe.episode.observation])
        same = (each for each, *_ in valid if _after(probe, each)[0].world == wanted.world)
        yield from filter(probe.envs.readings, same)


def _after(probe: Probe, *commands: str) -> list[Outcome]:
    return probe.envs.game.try_all([probe.episode.observation] * len(commands), commands)


def _verdict(
    probe: Probe, played: str | None, said_as: str | None, chance: float | None, other: float | None
) -> Verdict:
    if said_as is None:
        return "inexpressible"
    if other and said_as == played:
        return "played"
    if other and other >= (chance or 0):
        return "not drawn"
    return "masked" if probe.is_masked(said_as) else "outranked"


def _shifts(
    probe: Probe, played: str, other: str, top_k: int
) -> tuple[list[TripleShift], list[WordShift]]:
    def largest(changes: dict[Name, Change]) -> list[tuple[float, Name]]:
        every = [Change(), *changes.values()]
        odds = np.log(probe.probability_if(every, other) / probe.probability_if(every, played))
        shifts = sorted(zip((odds[1:] - odds[0]).tolist(), changes, strict=True), reverse=True)
        return [each for each in shifts if each[0] >= _LEAST_SHIFT][:top_k]

    edges, vocabulary = probe.scene.edges.values(), probe.envs.vocabulary
    triples = filter(None, map(titled, edges))
    by_triple = {t: Change({e: None for e in edges if titled(e) == t}) for t in triples}
    words = re.findall(r"\w+", " ".join(texts_of(probe.episode.observation)[:-1]).lower())
    by_word = {
        w: Change(swaps=[Swap(spelt(vocabulary.tokeniser.encode(w)))]) for w in words if vocabulary
    }
    return (
        [{"triple": triple, "shift": shift} for shift, triple in largest(by_triple)],
        [{"word": word, "shift": shift} for shift, word in largest(by_word)],
    )


def _tell(contrast: Contrast, is_among_valid: bool) -> str:
    mask = "it needs a word that no node of my graph had"
    mask = "it was not among the valid actions that I was offered" if is_among_valid else mask
    played, other = f'"{contrast.command}"', f'"{contrast.instead}"'
    if contrast.said_as not in (None, contrast.instead):
        other += f' (as I say it, "{contrast.said_as}")'
    odds = (
        f"{contrast.instead_probability:.2g} against {contrast.probability or 0:.2g} for {played}"
    )
    if contrast.instead_probability:
        mask += f", and such a word is seldom let in. Its probability was {odds}"
    lines = [
        {
            "played": f"{other} is what I played.",
            "inexpressible": f"I cannot express {other}: no template and dictionary words make it.",
            "masked": f"{other} was masked: {mask}.",
            "outranked": f"{other} was outranked: its probability was {odds}.",
            "not drawn": f"{other} was merely not drawn: its probability was {odds}.",
        }[contrast.verdict]
    ]
    if contrast.verdict in ("outranked", "not drawn") and contrast.probability:
        facts = [f"{sentence(t['triple'])} ({t['shift']:.2f})" for t in contrast.triples]
        words = [f'"{word["word"]}" ({word["shift"]:.2f})' for word in contrast.words]
        lines.append(f"Facts that spoke against it, in log-odds: {' '.join(facts) or 'none.'}")
        lines.append(f"Words that spoke against it: {', '.join(words) or 'none'}.")
    effect = f", for {contrast.reward:+} points" if contrast.reward else ""
    effect += f", ending {_how(contrast.ending)}" if contrast.ending else ""
    lines.append(f"It would have got {quote(contrast.reply)}{effect}")
    lines.append(
        f"Playing on for {HORIZON} commands, {BATCH_SIZE} times, I reach "
        f"{contrast.instead_mean_score:.1f} points on average from there, and "
        f"{contrast.mean_score:.1f} after {played}."
    )
    return "\n".join(lines)


def _how(ending: str) -> str:
    return "the game" if ending == "ended" else f"in {ending}"
