"""`hexjax explain`: a whole run, an episode, or one step."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hexjax.config.explain import ExplainConfig
from hexjax.explain.causes import prose
from hexjax.explain.causes.blame import Blame, blame, commonest
from hexjax.explain.causes.findings import Finding, find_causes, to_record
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.purposes import find_purposes
from hexjax.explain.causes.replay import Budget
from hexjax.explain.explanations import Explanations
from hexjax.explain.records import EXPLANATIONS, TRAJECTORIES, as_line, held
from hexjax.explain.scoring.ablation import Ablation
from hexjax.explain.sources import Commands, Episodes, Explained, Source, opened
from hexjax.explain.trajectories import HARMS
from runjax import UserError, notebook
from runjax.files import expanded, require_empty, write_text
from runjax.progress import progress_bar

if TYPE_CHECKING:  # these load JAX, which commands in a story do without
    from hexjax.explain.scoring.faithfulness import Explainer
    from hexjax.training.sources import AnyGame

_EPISODES_AT_ONCE, _LONG_SEARCHES_AT_ONCE = 25, 3  # a search holds many states
_LEAST_TESTED_EPISODES = 16
_TESTED_STEPS_PER_EPISODE = 20
_COMMANDS_PER_STEP = 100  # for mistakes, and as many for what rewards needed
_EXTRA_SEARCH = 5000
_LEAST_BUDGETED_STEPS = 100
_MOST_REPLAYS = 25_000  # since what they need grows with the square of the steps
_BRIEFER_IN_A_RUN = 10  # since it has many episodes; --episode searches one in full


@dataclasses.dataclass(frozen=True)
class StepExplanation:
    episode: int
    step: int
    command: str
    reasons: list[str]
    """Its immediate explanation."""
    goals: list[int]
    """The later goals that it is a cause of, or on the route to."""
    text: str
    notes: list[str]

    def _repr_html_(self) -> str:
        return notebook.text("\n".join([self.text, *self.notes]))


def explain_run(
    run: Explained,
    config: ExplainConfig | None = None,
    *,
    commands: Commands | None = None,
    game: AnyGame | None = None,
    out: str | Path | None = None,
    explainers: Mapping[str, Explainer] | None = None,
    progress: bool = False,
) -> Explanations:
    """Explains and tests every episode, and writes the run's `explanations.json` and report.

    Args:
        commands: someone else's play, to explain in place of the run's: a list of commands, or of
            `games.Transcript`s. `run` may then be a game.
        game: to replay in, if the episodes' own has moved or is an `Env` of yours.
        out: a folder for the files about `commands`; without it, none are written.
        explainers: your own, to be tested beside ours.
    """
    if explainers and commands is not None:
        raise UserError("explainers are tested on an agent's own episodes; leave out the commands")
    new_folder = _folder_for_commands(out, commands)
    with opened(run, config, commands, game, progress) as source:
        folder = new_folder if source.played else source.folder
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with held(folder) if folder else contextlib.nullcontext():
            told = _tested(source, _explain(source, None, progress), explainers or {})
            if folder and source.played:
                write_text(folder / TRAJECTORIES, b"".join(map(as_line, source.played)).decode())
            if folder:
                from hexjax.explain.report.page import write_report

                write_text(folder / EXPLANATIONS, json.dumps(vars(told)) + "\n")
                write_report(folder)
    return told


def explain_episode(
    run: Explained,
    episode: int,
    config: ExplainConfig | None = None,
    *,
    commands: Commands | None = None,
) -> Explanations:
    """One episode's goals and repairs. It writes nothing, and tests no immediate explanations."""
    with opened(run, config, commands) as source:
        return _explain(source, episode, progress=False)


def explain_step(
    run: Explained,
    episode: int,
    step: int,
    config: ExplainConfig | None = None,
    *,
    commands: Commands | None = None,
) -> StepExplanation:
    """Why one command was played: its immediate reasons, and what it led to."""
    with opened(run, config, commands) as source:
        episodes = next(each for each in source.by_game(episode) if episode in each.trajectories)
        asked, explainer = episodes.trajectories[episode].step(step), source.config.explainer
        _, findings, (purposes,) = _replay(episodes, [episode], source.config)
        told = [to_record(finding, explainer) for finding in findings]
        lines = [prose.played(asked, with_reason=False)]
        lines += [f"Because: {' '.join(asked.reasons)}"] if asked.reasons else []
        lines += [f"For: {purpose}" for purpose in purposes[step : step + 1]]
        lines += [goal["text"] for goal in told if goal["goal"] == step]
        goals = [goal["goal"] for goal in told if step in (*goal["causes"], *goal["route"])]
        notes, text = source.notes if explainer == "filters" else [], "\n".join(lines)
        return StepExplanation(episode, step, asked.command, [*asked.reasons], goals, text, notes)


def _folder_for_commands(out: str | Path | None, commands: Commands | None) -> Path | None:
    if out is None:
        return None
    if commands is None:
        raise UserError("--out is for --commands; a run's explanations go into its own folder")
    require_empty(folder := expanded(out))
    return folder


def _explain(source: Source, only: int | None, progress: bool) -> Explanations:
    config, names = source.config, []
    temporal, purposes, blames, won = [], dict[str, list[str]](), list[Blame](), 0
    ablation, is_whole_run = Ablation(config.seed), only is None and not source.played
    is_brief = is_whole_run and config.repair_budget is None
    at_once = _EPISODES_AT_ONCE if is_brief or config.repair_budget == 0 else _LONG_SEARCHES_AT_ONCE

    def budget(recording: Recording) -> int:
        usual = (_EXTRA_SEARCH + _allowance(recording)) // (_BRIEFER_IN_A_RUN if is_brief else 1)
        return usual if config.repair_budget is None else config.repair_budget

    for episodes in source.by_game(only):
        replayer = episodes.replayer
        numbers = [number for number in episodes.trajectories if only in (None, number)]
        with progress_bar(f"{replayer.game.name}: episodes", len(numbers), shown=progress) as show:
            for first in range(0, len(numbers), at_once):
                batch = numbers[first : first + at_once]
                recordings, findings, lines = _replay(episodes, batch, config)
                for finding in findings:
                    temporal.append(to_record(finding, config.explainer))
                    ablation.add(finding)
                purposes |= zip(map(str, batch), lines, strict=True)
                won += sum(each.frames[-1].ending == "victory" for each in recordings)
                pairs = zip(recordings, batch, strict=True)
                short = [(each, n) for each, n in pairs if _fell_short(each, is_whole_run)]
                blames += replayer.run([blame(each, n, budget(each)) for each, n in short])
                show(first + len(batch), f"{len(blames):,} fell short")
        names.append(replayer.game.name)
        if replayer.lost:
            source.note(
                f"The watchdog stopped {replayer.lost} replayed commands; a rerun may differ."
            )
    return Explanations(
        game=names[0] if len(names) == 1 else f"{len(names)} games",
        episodes=len(purposes),
        explainer=config.explainer,
        top_k=config.top_k,
        notes=source.notes,
        temporal=temporal,
        faithfulness={},
        sanity=None,
        ablation=ablation.table(),
        settings=json.loads(json.dumps(vars(config), default=str)),
        purposes=purposes,
        repairs=[each.repair for each in blames if each.repair],
        failures=[each.failure for each in blames],
        summary=commonest(blames, len(purposes), won),
    )


def _replay(
    episodes: Episodes, numbers: list[int], config: ExplainConfig
) -> tuple[list[Recording], list[Finding], list[list[str]]]:
    """Replays some episodes side by side, for their goals' causes and their steps' purposes."""
    replayer, trajectories, rollouts, calm = episodes
    recordings = replayer.run([Recording.record(replayer, trajectories[n]) for n in numbers])
    plans = [
        plan
        for number, each in zip(numbers, recordings, strict=True)
        for plan in find_causes(number, each, rollouts, calm, config, _replays(each))
    ]
    purposes = replayer.run([_replays(each).limit(find_purposes(each)) for each in recordings])
    return recordings, replayer.run(plans), [lines or [] for lines in purposes]


def _fell_short(recording: Recording, any_win_will_do: bool) -> bool:
    ending, trajectory = recording.frames[-1].ending, recording.trajectory
    has_all = trajectory.score >= recording.max_score
    is_enough = has_all or (any_win_will_do and ending == "victory")
    is_fine = not trajectory.steps or (ending and ending not in HARMS and is_enough)
    return bool(trajectory.differs) or not is_fine


def _allowance(recording: Recording) -> int:
    return _COMMANDS_PER_STEP * max(len(recording.script.commands), _LEAST_BUDGETED_STEPS)


def _replays(recording: Recording) -> Budget:
    return Budget(min(_allowance(recording), _MOST_REPLAYS))


def _tested(
    source: Source, told: Explanations, explainers: Mapping[str, Explainer]
) -> Explanations:
    """With the tests of the explainers, on an agent's own episodes of one game."""
    config, trained = source.config, source.player()
    if source.played or not (trained and config.faithfulness_steps):
        return told
    from hexjax.explain.scoring.faithfulness import measure_faithfulness

    count = max(_LEAST_TESTED_EPISODES, config.faithfulness_steps // _TESTED_STEPS_PER_EPISODE)
    chosen = np.random.default_rng(config.seed).permutation(told.episodes)[:count]
    records = [record for number, record in enumerate(source.records()) if number in chosen]
    name = records[0].get("game")
    with trained.open(source.game_of(name)) as envs:
        table, sanity = measure_faithfulness(
            trained,
            envs,
            [record for record in records if record.get("game") == name],
            steps=config.faithfulness_steps,
            top_k=config.top_k,
            seed=config.seed,
            explainers=explainers,
        )
    if not sanity:
        source.note("No triple was tested: the agent read none.")
    return dataclasses.replace(told, faithfulness=table, sanity=sanity)
