"""What the commands print for people. Game text is never read as markup or as control codes."""

import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runjax.tables import Table
from runjax.terminal import say

if TYPE_CHECKING:
    from hexjax.explain import Evaluation, Explanations
    from hexjax.explain.explanations import Goal, Measures
    from hexjax.knowledge import Turn
    from hexjax.training.benchmark import Benchmark
    from hexjax.training.running import Summary

_LIMIT_FLAGS = {
    "tokens": "max-tokens",
    "triples": "max-triples",
    "subgraph_triples": "max-triples",
    "actions": "max-actions",
}


def print_turn(turn: "Turn", echo: bool) -> None:
    seen = turn.observation
    if echo and seen.command is not None:
        say(f"> {seen.command}", "bold")
    if seen.error:
        return say(f"Not played: {seen.error}.\n", "red")
    say(f"{seen.text}\n")
    say(f"  score: {seen.score}" + (f" ({seen.ending})" if seen.done else ""), "dim")
    if turn.valid_actions:
        say(f"  valid: {', '.join(action.command for action in turn.valid_actions)}", "green")
    for name, triples in turn.graph.subgraphs().items():
        if triples:
            say(f"  {name}: " + " ".join(f"({', '.join(triple)})" for triple in triples), "cyan")
    say()


def print_summary(summary: "Summary", out: Path) -> None:
    say(
        f"{summary.game}: mean score {summary.mean_score:.1f}, best {summary.max_score}, after "
        f"{summary.env_steps:,} steps and {summary.episodes:,} episodes."
        + ("" if summary.episodes else " The scores are those of unfinished ones.")
    )
    if search := summary.search:
        say(
            f"The search saw {search['best_score']} at best, in {search['rooms']} rooms, with "
            f"{summary.probes:,} trials. The policy's path has {search['path_length']} commands."
        )
        say("The policy played under fresh emulator seeds; `evaluate` plays more episodes.")
        if repeatable := ", ".join(search["repeatable"]):
            say(f"These pay over and over, and count once: {repeatable}.", "yellow")
    _print_overflows(summary.overflows)
    if summary.watchdog_fired:
        say(
            f"The watchdog stopped {summary.watchdog_fired} commands; a rerun may differ.", "yellow"
        )
    say(f"Curves are in {out / 'report.html'}. To watch it play: hexjax evaluate {out}")


def print_evaluation(evaluation: "Evaluation") -> None:
    from hexjax.explain.habits import is_rote  # here, so that --help is quick
    from hexjax.explain.records import said

    episode, habits = next(evaluation.trajectories()), evaluation.habits
    if route := habits.route:
        say(f"{route} Those steps are shown without a reason.\n", "cyan")
    say(f"{episode['opening']}\n")
    commands = list(map(said, episode["steps"]))
    for step, command in zip(episode["steps"], commands, strict=True):
        say(f"> {command}", "bold")
        if "because" in step:
            if not (route and is_rote(step)):
                say(f"  Because: {step['because']}", "cyan")
        elif step.get("explanation"):
            attended = (f"{why['sentence']} ({why['weight']:.2f})" for why in step["explanation"])
            say(f"  Attention: {'  '.join(attended)}", "cyan")
        if "purpose" in step:
            say(f"  For: {step['purpose']}", "green")
        for read in step.get("recalled", [])[:1]:
            earlier = f"step {read['step']}, {commands[read['step']]}"
            say(f"  Recalls: {earlier} ({read['weight']:.2f})", "cyan")
        say(f"{step.get('error', step['text'])}\n")
    if rows := habits.rows():
        title = "What decides each kind of command (X is the thing that it names)"
        print_paragraph(title, *(f"{verb}: {reasons}" for verb, reasons in rows))
        say()
    scores = evaluation.scores
    say(
        f"That was episode 0. Won {evaluation.ends.count('victory')} of {len(scores)} episodes; "
        f"mean score {statistics.mean(scores):.1f}, best {max(scores)}."
        + ("" if evaluation.share is None else f" That is {evaluation.share:.1%} of the maximum."),
        "bold",
    )
    seeds = list(dict.fromkeys(evaluation.emulator_seeds))
    say(f"Seed{'s' * (len(seeds) > 1)}: {_first_ten(seeds)}.")
    endings = enumerate(zip(evaluation.games, evaluation.ends, strict=True))
    lost = [f"episode {n} ({Path(game).name})" for n, (game, end) in endings if end != "victory"]
    if lost and len(set(evaluation.games)) > 1:
        say(f"Not won: {_first_ten(lost)}.")
    _print_overflows(evaluation.overflows)
    say(f"Trajectories and report.html are in {evaluation.path.parent}")
    if evaluation.earlier:
        say(f"The evaluation before this one is now in {evaluation.earlier}")


def _first_ten(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:10])) + f" and {len(items) - 10} more" * (len(items) > 10)


def print_explanations(told: "Explanations", with_filters: bool) -> None:
    """The goals of the first episode that has any, then the tests."""
    goals = told.temporal
    own = [goal for goal in goals if goal["episode"] == goals[0]["episode"]]
    say(f"Episode {own[0]['episode']}" if own else "No step changed the score or ended the game.")
    for goal in own:
        _print_goal(goal)
    if with_filters and told.ablation and told.episodes > 1:
        title = f"\nFilters against replays, {told.episodes} episodes"
        _print_measures(title, told.ablation, "precision", "recall", "length")
    if sanity := told.sanity:
        from hexjax.explain.scoring.verdicts import kept, verdict_on_reasons

        body = [
            [n, kept(row, sanity), row["comprehensiveness"]] for n, row in told.faithfulness.items()
        ]
        title = f"\nThe command's probability, at {sanity['steps']} steps; higher is better"
        if body:
            Table(["Triples of", "with only them", "fall without them"], body, title).print()
        say(verdict_on_reasons(told.faithfulness, sanity), "bold")
    print_notes(told.notes)


def print_looking_back(evaluation: "Evaluation") -> None:
    """The last goal of episode 0, by replays and by the paper's filters."""
    from hexjax.explain.explanations import read_explanations

    told = read_explanations(evaluation.path.parent)
    for goal in [goal for goal in told.temporal if goal["episode"] == 0][-1:]:
        say("\nLooking back on episode 0, with each claim tested by a replay:", "bold")
        _print_goal(goal)
        *_, (filters, kept) = goal["filtered"].items()
        say(f"\nThe paper's filters ({filters}) name steps {kept['causes']}.")
    print_notes(told.notes)


def print_notes(notes: list[str]) -> None:
    for note in notes:
        say(note, "yellow")


def _print_goal(goal: "Goal") -> None:
    headline, *lines = goal["text"].split("\n")
    marks = [" [verified]" * claim["verified"] for claim in goal["claims"]]
    marked = (line + mark for line, mark in itertools.zip_longest(lines, marks, fillvalue=""))
    print_paragraph(headline, *marked)


def print_paragraph(headline: str, *lines: str) -> None:
    say(f"\n{headline}", "bold")
    for line in lines:
        say(f"  {line}", "cyan")


def _print_measures(title: str, rows: dict[str, "Measures"], *columns: str) -> None:
    body = [[name, *(row[column] for column in columns)] for name, row in rows.items()]
    Table(["", *columns], body, title).print()


def print_benchmark(figures: "Benchmark") -> None:
    rates = "{:,.0f} steps/s, {:,.0f} per CPU-second".format
    rows = {
        "game": f"{figures.game}, {figures.env_steps:,} steps, {figures.valid_share:.0%} valid",
        "compile": f"{figures.compile_seconds:.0f} s",
        "training": rates(figures.steps_per_second, figures.steps_per_cpu_second),
        "learner": rates(figures.learner_steps_per_second, figures.learner_steps_per_cpu_second),
        "split": ", ".join(f"{name} {share:.0%}" for name, share in figures.split.items()),
        "memory": f"{figures.peak_memory_bytes / 1e9:.2f} GB at the peak",
        "device": figures.device,
        "versions": ", ".join(f"{name} {version}" for name, version in figures.versions.items()),
    }
    for name, value in rows.items():
        say(f"{name:<10}{value}")


def _print_overflows(overflows: dict[str, int]) -> None:
    for name, count in overflows.items():
        if count:
            lost, flag = name.replace("_", " "), _LIMIT_FLAGS[name]
            limit = f"--model.{flag} raises a story's limit, and `sizes` a world's"
            say(f"{count:,} states had too many {lost}; {limit}.", "yellow")
