"""`hexjax explain`."""

from json import dumps
from pathlib import Path

import hexjax
from hexjax import explain as explaining
from hexjax.cli import printing
from hexjax.cli.agents import load_run
from hexjax.cli.games import JSON_SUFFIXES, is_json, read_commands
from hexjax.config.explain import ExplainConfig
from hexjax.games.transcripts import CommandFile, Transcript, read_transcripts
from runjax import UserError
from runjax.cli import Flags, Switch
from runjax.devices import prepare_process
from runjax.files import expanded
from runjax.terminal import say


def explain(
    run: Path,
    /,
    config: Flags[ExplainConfig],
    episode: int | None = None,
    step: int | None = None,
    instead: str | None = None,
    commands: Path | None = None,
    out: Path | None = None,
    agent: str | None = None,
    game: str | None = None,
    qa_model: str | None = None,
    json: Switch = False,
) -> None:
    """Say what each reward rested on, and which step lost an episode, each proved by replay.

    Args:
        run: The --out folder of `hexjax train` or `evaluate`. With --commands it may be a game.
        episode: Explain only this episode, and open the run's report at it.
        step: Explain only this step, of episode 0 unless another is given.
        instead: Say why this command was not played at that step, and what it would have led to.
        commands: A file to explain in place of the run: a command on each line, or JSON episodes.
        out: A new folder for the report on --commands.
        agent: MODULE:FACTORY again, if the run was trained with your own agent.
        game: The story file, if it has moved.
        qa_model: The question-answering model, if it has moved.
        json: Print the answer as JSON.
    """
    if instead is not None and step is None:
        raise UserError("--instead needs the --step at which the command might have been played")
    if out and (episode, step) != (None, None):
        raise UserError("--out takes a whole explanation; leave out --episode and --step")
    prepare_process(small_steps=not config.action_model)
    from hexjax.explain.records import holds_only_episodes

    lines, folder = _read(commands) if commands else None, expanded(run)
    has_agent = (lines is None or folder.is_dir()) and not holds_only_episodes(folder)
    source: Path | hexjax.TrainedAgent = load_run(run, agent, game, qa_model) if has_agent else run
    if step is not None:
        asked = source, episode or 0, step
        answer = (
            explaining.explain_step(*asked, config, commands=lines)
            if instead is None
            else explaining.explain_instead(*asked, instead, config, commands=lines)
        )
        if json:
            return print(dumps(vars(answer)))
        say(answer.text)
        return printing.print_notes(getattr(answer, "notes", []))
    if episode is None:
        moved = None if has_agent else game
        told = explaining.explain_run(
            source, config, commands=lines, game=moved, out=out, progress=True
        )
    else:
        told = explaining.explain_episode(source, episode, config, commands=lines)
        if lines is None:
            from hexjax.explain.report import write_report

            write_report(run, episode, told)
    if json:
        return print(dumps(vars(told)))
    printing.print_explanations(told, with_filters=lines is None)
    for paragraph in filter(None, [*(f["text"].split("\n") for f in told.failures), told.summary]):
        printing.print_paragraph(*paragraph)
    if episode is None and (out or lines is None):
        say(f"explanations.json and report.html are in {out or run}")


def _read(path: Path) -> list[Transcript]:
    lines = [] if path.suffix.lower() in JSON_SUFFIXES else read_commands(path)
    return read_transcripts(path) if is_json(path, lines) else [CommandFile(lines)]
