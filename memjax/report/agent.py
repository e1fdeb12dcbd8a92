"""`report.html` of a run in the user's own environment."""

from collections.abc import Mapping

from memjax.rl.episodes import Rollout
from memjax.tracking.verdicts import OUTCOMES, Verdict
from memjax.training.curves import draw_rewards
from runjax.page import inline_svg, write_page
from runjax.runs import Run

_SHOWN = 5


def write_agent_report(
    run: Run, summary: Mapping[str, object], played: Rollout, verdicts: list[Verdict]
) -> None:
    """`played` are the first seed's episodes, and `verdicts` those of their last decisions."""
    episode, trace = played.episode, played.trace
    write_page(
        run.path / "report.html",
        "memjax.report",
        "agent.html",
        title=f"memjax: {run.path.name}",
        environment=run.config["environment"],
        summary=summary,
        outcomes=OUTCOMES,
        curves=inline_svg(draw_rewards(run.metrics())),
        trace=trace and inline_svg(trace[0, : int(episode.length[0])].plot()),
        decisions=[
            (int(episode.length[at]) - 1, episode.actions[at], episode.rewards[at].sum(), verdict)
            for at, verdict in enumerate(verdicts[:_SHOWN])
        ],
    )
