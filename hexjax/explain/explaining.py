"""`hexjax explain`: a whole run, an episode, or one step."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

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
from hexjax.explain.report.page import write_report
from hexjax.explain.scoring.ablation import Ablation
from hexjax.explain.scoring.faithfulness import Explainer, measure_faithfulness
from hexjax.explain.sources import Commands, Episodes, Explained, Source, opened
from hexjax.explain.trajectories import HARMS, Step
from hexjax.training.sources import AnyGame
from runjax import UserError, notebook
from runjax.files import expanded, require_empty, write_text
from runjax.progress import progress_bar

_EPISODES_AT_ONCE = 24
_LEAST_TESTED_EPISODES = 16
_TESTED_STEPS_PER_EPISODE = 20
_SEARCH_PER_STEP, _REPLAYS_PER_STEP = 200, 400  # commands, for mistakes and for what rewards needed
_LEAST_BUDGETED_STEPS = 100
_BRIEFER_IN_A_RUN = 20  # since it has many episodes; --episode searches one in full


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
        episodes, config = (
            next(e for e in source.by_game(episode) if episode in e.trajectories),
            source.config,
        )
        episodes.trajectories[episode].step(step)
        recordings, findings = replay_and_find(episodes, [episode], config)
        asked, trajectory = recordings[0].steps[step], recordings[0].trajectory
        later = [finding for finding in findings if finding.goal.index >= step]
        lines, goals = _roles(recordings[0], asked, later, config.explainer)
        if asked.kind and asked not in trajectory.goals():
            lines.insert(0, f"{prose.headline(asked)} It repeats an earlier step.")
        why = [f"Because: {' '.join(asked.reasons)}"] if asked.reasons else []
        text = "\n".join([prose.played(asked, with_reason=False), *why, *lines])
        notes = source.notes if config.explainer == "filters" else []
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
    temporal, purposes, blames, won = [], {}, list[Blame](), 0
    ablation, is_whole_run = Ablation(config.seed), only is None and not source.played
    per_step = _SEARCH_PER_STEP // (_BRIEFER_IN_A_RUN if is_whole_run else 1)
    for episodes in source.by_game(only):
        replayer = episodes.replayer
        numbers = [number for number in episodes.trajectories if only in (None, number)]
        with progress_bar("episodes", len(numbers), shown=progress) as show:
            for first in range(0, len(numbers), _EPISODES_AT_ONCE):
                batch = numbers[first : first + _EPISODES_AT_ONCE]
                recordings, findings = replay_and_find(episodes, batch, config)
                for finding in findings:
                    temporal.append(to_record(finding, config.explainer))
                    ablation.add(finding)
                plans = [_replays(each).limit(find_purposes(each)) for each in recordings]
                lines = replayer.run(plans)
                for number, recording, own in zip(batch, recordings, lines, strict=True):
                    purposes[str(number)] = own or []
                    won += recording.frames[-1].ending == "victory"
                    if _fell_short(recording, is_whole_run):
                        budget = config.repair_budget
                        usual = per_step * _budgeted_steps(recording)
                        blames.append(blame(recording, number, usual if budget is None else budget))
                    show(numbers.index(number) + 1, f"{len(blames):,} fell short")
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


def replay_and_find(
    episodes: Episodes, numbers: list[int], config: ExplainConfig
) -> tuple[list[Recording], list[Finding]]:
    """Replays some episodes side by side, and finds the causes of their goals."""
    replayer, trajectories, rollouts, calm = episodes
    recordings = replayer.run([Recording.record(replayer, trajectories[n]) for n in numbers])
    pairs = zip(numbers, recordings, strict=True)
    plans = [
        plan
        for number, each in pairs
        for plan in find_causes(number, each, rollouts, calm, config, _replays(each))
    ]
    return recordings, replayer.run(plans)


def _fell_short(recording: Recording, any_win_will_do: bool) -> bool:
    ending, trajectory = recording.frames[-1].ending, recording.trajectory
    has_all = trajectory.score >= recording.replayer.start(trajectory.emulator_seed).max_score
    is_enough = has_all or (any_win_will_do and ending == "victory")
    is_fine = not trajectory.steps or (ending and ending not in HARMS and is_enough)
    return bool(trajectory.differs) or not is_fine


def _budgeted_steps(recording: Recording) -> int:
    return max(len(recording.steps) + len(recording.trajectory.unplayed), _LEAST_BUDGETED_STEPS)


def _replays(recording: Recording) -> Budget:
    return Budget(_REPLAYS_PER_STEP * _budgeted_steps(recording))


def _tested(
    source: Source, told: Explanations, explainers: Mapping[str, Explainer]
) -> Explanations:
    """With the tests of the explainers, on an agent's own episodes of one game."""
    config, trained = source.config, source.player()
    if source.played or not (trained and config.faithfulness_steps):
        return told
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


def _roles(
    recording: Recording, asked: Step, findings: list[Finding], explainer: str
) -> tuple[list[str], list[int]]:
    """What `asked` did for the goals from it onwards, and the later ones that it served."""
    lines, served, en_route, others = [], list[Step](), list[Finding](), list[Finding]()
    for finding in findings:
        record = to_record(finding, explainer)
        if finding.goal == asked:
            lines.append(record["text"])
        elif asked.index in record["causes"]:
            if not served:
                claim = record["claims"][record["causes"].index(asked.index)]
                lines.append(claim["text"].removeprefix(prose.played(asked)).strip())
            served.append(finding.goal)
        elif finding.is_replayed:
            (en_route if asked.index in record["route"] else others).append(finding)
    if served:
        lines.append(prose.led_to("It led me to", served))
    if en_route:
        lines.append(prose.led_to("It was on my way to", [found.goal for found in en_route]))
    if others and not (served or en_route):
        lines.append(_without(recording, asked, others))
    goals = sorted([goal.index for goal in served] + [found.goal.index for found in en_route])
    return lines or ["No later reward was found to need it."], goals


def _without(recording: Recording, asked: Step, findings: list[Finding]) -> str:
    """For a step that no minimal replay keeps: what leaving out only that step does."""
    goals = [finding.goal for finding in findings]
    needed = recording.replayer.run([recording.is_needed([asked.index], g.index) for g in goals])
    if lost := [goal for goal, is_lost in zip(goals, needed, strict=True) if is_lost]:
        if any(asked.index in finding.minimal.causes for finding in findings):
            return prose.led_to("The filters drop it, but a replay needs it to", lost)
        return prose.led_to("It is part of a detour. With the whole detour left out, I still", lost)
    return prose.led_to("Nothing later needed it. In a replay without it, I still", goals)
