"""`report.html` of a run of DRQN."""

from memjax.rl.agent import TrainedAgent
from memjax.rl.episodes import Rollout
from memjax.tracking.verdicts import OUTCOMES, Verdict
from runjax.page import inline_svg, write_page

_SHOWN = 5


def write_run(agent: TrainedAgent, template: str, **more: object) -> None:
    """The template extends "run.html"."""
    run = agent._run
    shown = {"config": run.config, "summary": agent.summary, "title": f"memjax: {run.path.name}"}
    write_page(run.path / "report.html", "memjax.report", template, **shown, **more)


def write_agent_report(agent: TrainedAgent, played: Rollout, verdicts: list[Verdict]) -> None:
    """`played` are the first seed's episodes, and `verdicts` those of their last decisions."""
    episode, trace = played.episode, played.trace
    write_run(
        agent,
        "agent.html",
        outcomes=OUTCOMES,
        curves=inline_svg(agent.plot()),
        trace=trace and inline_svg(trace[0, : int(episode.length[0])].plot()),
        decisions=zip(
            episode.length - 1, episode.actions, episode.rewards, verdicts[:_SHOWN], strict=False
        ),
    )
