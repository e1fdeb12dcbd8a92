"""`hexjax finetune qa` and `hexjax finetune actions`."""

import dataclasses
from collections.abc import Callable
from json import dumps
from pathlib import Path

import hexjax
from hexjax.language.config import ACTIONS, QA, TuneConfig, tuning_kind
from runjax.cli import Flags, Switch, recorded, resuming, with_defaults
from runjax.devices import prepare_process


def qa_command(preset: TuneConfig, summary: str) -> Callable[..., None]:
    """To name a preset is to type the flags in which it differs from `QA`."""
    own = {name: value for name, value in vars(preset).items() if value != getattr(QA, name)}

    @with_defaults(lambda typed: dataclasses.replace(recorded(typed, tuning_kind("qa"), QA), **own))
    def qa(
        out: Path,
        data: tuple[Path, ...] = (),
        games: tuple[str, ...] = (),
        symbols: Path | None = None,
        per_kind: int | None = None,
        exclude: tuple[str, ...] | None = None,
        config: Flags[TuneConfig] = preset,
        json: Switch = False,
    ) -> None:
        """SUMMARY

        Args:
            out: The run folder. The same command resumes it, and more --steps extend it.
            data: SQuAD 2.0 files, or folders of them.
            games: Jericho's games, or folders of them, to make questions from.
            symbols: A folder of symbol tables, for questions about attributes.
            per_kind: The most of each of the four questions from one game; 100 by default.
            exclude: Games, files or SQuAD titles to leave out; by default, the paper's nine games.
            json: Print the summary as JSON.
        """
        prepare_process()
        tuned = hexjax.finetune_qa(
            out, config, data=data, games=games, symbols=symbols, per_kind=per_kind, exclude=exclude
        )
        _print(tuned, out, json)

    qa.__doc__ = (qa.__doc__ or "").replace("SUMMARY", summary)
    return qa


@resuming(tuning_kind("actions"), ACTIONS)
def actions(
    out: Path,
    data: tuple[Path, ...] = (),
    games: tuple[str, ...] = (),
    exclude: tuple[str, ...] | None = None,
    config: Flags[TuneConfig] = ACTIONS,
    json: Switch = False,
) -> None:
    """Tune a GPT-2 to propose commands, as CALM does.

    Args:
        out: The run folder. The same command resumes it, and more --steps extend it.
        data: Transcripts in CALM's format, or folders of them.
        games: Jericho's games, or folders of them, whose walkthroughs to learn from.
        exclude: Names of games or files to leave out; by default, the paper's nine games.
        json: Print the summary as JSON.
    """
    prepare_process()
    _print(hexjax.finetune_actions(out, config, data=data, games=games, exclude=exclude), out, json)


def _print(tuned: "hexjax.Tuned", out: Path, json: bool) -> None:
    if json:
        return print(dumps(dataclasses.asdict(tuned)))
    print(f"{tuned.steps:,} updates, {tuned.epochs:.2f} passes over {tuned.sequences:,} sequences")
    print(f"model: {tuned.model}" if tuned.model else f"data: {out}")
