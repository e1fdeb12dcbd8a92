"""Why not that command? What kept the agent from it, and what would have followed."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from hexjax.config.explain import ExplainConfig
from hexjax.config.training import EvaluateConfig
from hexjax.envs.environments import advance
from hexjax.envs.observations import Encoder, texts_of
from hexjax.envs.timesteps import stacked
from hexjax.explain.english import sentence
from hexjax.explain.evaluation import BATCH_SIZE, Player
from hexjax.explain.immediate.probing import Probe, Prober
from hexjax.explain.temporal import prose
from hexjax.explain.temporal.edits import Edit, Playthrough
from hexjax.explain.temporal.sources import Commands, Explained, Source, opened
from hexjax.games import Game, Observation
from hexjax.games.commands import refusal, spelled_out
from hexjax.knowledge.graph import titled
from runjax import UserError, notebook

Verdict = Literal["played", "inexpressible", "masked", "outranked", "not drawn", "replayed"]
HORIZON = 50  # commands that the agent plays on for
_LEAST_SHIFT = 0.05  # in log-odds
_MAX_LEFT_OUT = 4  # words of the user's, such as adjectives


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
    triples: list[dict[str, Any]]
    """Each a `triple` and its `shift`: how far deleting it moves the log-odds towards `instead`."""
    words: list[dict[str, Any]]
    """Likewise, each a `word` of the texts that the agent read."""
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
        trained, game, record = source.trained, source.game, source.record(episode)
        source.trajectory(record).step(step)
        if not trained:
            return _replayed(source, record, Edit("replace", step, instead))
        prober = Prober(trained)
        ((_, probe),) = prober.probes(game, [record], [[step]])
        seen, encoder = probe.episode.observation, trained.encoder
        played, said_as = (
            _said_as(game, encoder, probe, text) for text in (probe.command, instead)
        )
        if _is_same(game, encoder, seen, probe.command, instead):
            said_as = played
        chances = [_probability(probe, text) if text else None for text in (played, said_as)]
        verdict = _verdict(probe, played, said_as, *chances)
        triples: list[dict[str, Any]] = []
        words: list[dict[str, Any]] = []
        if played and said_as and all(chances) and verdict in ("outranked", "not drawn"):
            triples, words = _shifts(probe, encoder, played, said_as, source.config.top_k)
        outcomes = game.step_all([seen, seen], [probe.command, instead])
        playing = EvaluateConfig(max_commands=HORIZON, seed=source.config.seed)
        player = Player(game, trained, playing)
        carry = prober.next_carry(stacked([probe.carry] * BATCH_SIZE), [probe.inputs] * BATCH_SIZE)
        scores = []
        for reached in advance(trained.extractor, [probe.episode] * 2, outcomes):
            ends, _ = player.play([reached] * BATCH_SIZE, carry, 0)
            scores.append(float(np.mean([end.observation.score for end in ends])))
    other = outcomes[1]
    contrast = Contrast(
        command=probe.command,
        instead=instead,
        said_as=said_as,
        verdict=verdict,
        probability=chances[0],
        instead_probability=chances[1] or 0.0,
        triples=triples,
        words=words,
        reply=other.error or other.text,
        reward=other.score - seen.score,
        ending=other.ending,
        mean_score=scores[0],
        instead_mean_score=scores[1],
        text="",
    )
    return dataclasses.replace(contrast, text=_tell(contrast, encoder.needs.valid_actions))


def _replayed(source: Source, record: dict[str, Any], edit: Edit) -> Contrast:
    """With no agent to ask, the episode's own later commands are played on."""
    replayer, opening = source.replayer, source.replayer.opening(record["emulator_seed"])
    commands = [*(step["command"] for step in record["steps"]), *record.get("unplayed", ())]
    plans = (Playthrough.play(replayer, opening, each) for each in (commands, edit.apply(commands)))
    usual, other = replayer.run(list(plans))
    before, after = other.frames[edit.step : edit.step + 2]
    ends = [
        prose.count(end.score, "point") + (f" and {end.ending}" if end.ending else "")
        for end in (other.end, usual.end)
    ]
    lines = [f'"{edit.command}" at step {edit.step} would have got {prose.quote(after.text)}']
    later = range(edit.next_step, min(len(usual.failed), len(other.failed)))
    for index in [at for at in later if usual.failed[at] != other.failed[at]][:1]:
        how, reply = "fails" if other.failed[index] else "works", other.frames[index + 1].text
        lines.append(f'Step {index}\'s "{commands[index]}" then {how}: {prose.quote(reply)}')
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
        mean_score=usual.end.score,
        instead_mean_score=other.end.score,
        text="\n".join(lines),
    )


def _is_same(game: Game, encoder: Encoder, seen: Observation, one: str, other: str) -> bool:
    """Whether two commands are spelt alike, or change the world alike with the same reply."""
    one, other = spelled_out(one), spelled_out(other)
    if one == other or set(encoder.readings(one)) & set(encoder.readings(other)):
        return True
    first, second, idle = game.step_all([seen] * 3, [one, other, "look"])
    return first.text == second.text and first.world == second.world != idle.world


def _said_as(game: Game, encoder: Encoder, probe: Probe, command: str) -> str | None:
    """The first wording that the mask lets through, or else the first."""
    first = None
    for wording in _wordings(game, encoder, probe.episode.observation, command):
        if not probe.is_masked(wording):
            return wording
        first = first or wording
    return first


def _wordings(game: Game, encoder: Encoder, seen: Observation, command: str) -> Iterator[str]:
    """The command itself, then less some words, then the valid actions with the same effect."""
    if encoder.readings(command):
        yield command
    verb, *rest = spelled_out(command).split()
    wanted = game.step(seen, command)
    for length in range(min(len(rest), 5), max(len(rest) - _MAX_LEFT_OUT, 0) - 1, -1):
        for words in itertools.combinations(rest[::-1], length):  # nouns come last
            if encoder.readings(shorter := " ".join([verb, *words[::-1]])):
                got = game.step(seen, shorter)
                if (got.text, got.world) == (wanted.text, wanted.world):
                    yield shorter
    if wanted.world != game.step(seen, "look").world:
        valid = (action.command for action in game.valid_actions(seen))
        same = (other for other in valid if game.step(seen, other).world == wanted.world)
        yield from filter(encoder.readings, same)


def _probability(probe: Probe, command: str) -> float:
    return float(probe.probability(np.ones((1, len(probe.triples)), bool), command)[0])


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
    probe: Probe, encoder: Encoder, played: str, other: str, count: int
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    def log_odds(probe: Probe, kept: np.ndarray) -> np.ndarray:
        return np.log(probe.probability(kept, other) / probe.probability(kept, played))

    def largest(field: str, names: Sequence[Any], odds: Any) -> list[dict[str, Any]]:
        shifts = sorted(zip(np.subtract(odds, usual).tolist(), names, strict=True), reverse=True)
        clear = [(shift, name) for shift, name in shifts if shift >= _LEAST_SHIFT]
        return [{field: name, "shift": shift} for shift, name in clear[:count]]

    whole = np.ones((1, len(probe.triples)), bool)
    (usual,), seen = log_odds(probe, whole), probe.episode.observation
    words = sorted(set(re.findall(r"\w+", " ".join(texts_of(seen)).lower())))
    unread = (encoder.encode(_without_word(seen, word), probe.episode.graph) for word in words)
    texts = (probe.inputs.replace(tokens=each.tokens, lengths=each.lengths) for each in unread)
    by_word = [log_odds(dataclasses.replace(probe, inputs=each), whole)[0] for each in texts]
    readable = np.array([titled(triple) is not None for triple in probe.triples], bool)
    deletions = ~np.eye(len(readable), dtype=bool)[readable]
    by_triple: Any = log_odds(probe, deletions) if readable.any() else []
    triples = list(itertools.compress(probe.triples, readable))
    return largest("triple", triples, by_triple), largest("word", words, by_word)


def _without_word(seen: Observation, word: str) -> Observation:
    look, inventory, text, command = (
        re.sub(rf"(?i)\b{word}\b", "", text) for text in texts_of(seen)
    )
    return dataclasses.replace(
        seen, look=look, inventory=inventory, text=text, command=seen.command and command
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
    effect += f", ending in {contrast.ending}" if contrast.ending else ""
    lines.append(f"It would have got {prose.quote(contrast.reply)}{effect}")
    lines.append(
        f"Playing on for {HORIZON} commands, {BATCH_SIZE} times, I reach "
        f"{contrast.instead_mean_score:.1f} points on average from there, and "
        f"{contrast.mean_score:.1f} after {played}."
    )
    return "\n".join(lines)
