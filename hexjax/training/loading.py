"""Opening a run of `hexjax train`."""

import dataclasses
import hashlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from hexjax.config.training import TrainConfig
from hexjax.envs.observations import Encoder
from hexjax.explorer.encoder import CandidateEncoder
from hexjax.games import Game
from hexjax.knowledge import Extractor
from hexjax.language import Subwords
from hexjax.models import Agent
from hexjax.training.migrations import KIND, restated, reward_scale
from hexjax.training.parts import (
    AGENTS,
    AgentFactory,
    Parts,
    algorithm_for,
    assemble,
    named_extractor,
    require_factory,
)
from runjax import UserError, checkpoints, notebook, runs
from runjax.errors import reading_damage
from runjax.files import expanded, read_bytes, replacing, require_empty
from runjax.names import name_of
from runjax.settings import flattened

if TYPE_CHECKING:
    from runjax.figures import Figure

SUBWORDS = "subwords.model"
WEIGHTS_ONLY = "weights_only"
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainedAgent:
    """A run's newest checkpoint, ready for `agent.apply(params, ...)`."""

    path: Path
    config: TrainConfig
    story: Path
    env_steps: int
    agent: Agent = dataclasses.field(repr=False)
    params: Any = dataclasses.field(repr=False)
    encoder: Encoder = dataclasses.field(repr=False)
    extractor: Extractor = dataclasses.field(repr=False)
    reward_scale: float = dataclasses.field(default=1.0, repr=False)
    """The critic's value of one point."""

    def records(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`, for a DataFrame."""
        return runs.reading(self.path, KIND).metrics()

    def plot(self) -> "Figure":
        """The learning curves."""
        from runjax.figures import draw_metrics

        lines = self.records()
        return draw_metrics(lines, "env_steps", "Environment steps", curve_titles(lines))

    def _repr_html_(self) -> str:
        summary = flattened(runs.reading(self.path, KIND).summary())
        return notebook.table([self.config.agent, self.path.name], list(summary.items()))


def without_mask_dropout(trained: TrainedAgent) -> TrainedAgent:
    """The same agent, which says no word that is outside its graph."""
    if not getattr(trained.agent, "mask_dropout", 0):
        return trained
    return dataclasses.replace(trained, agent=trained.agent.clone(mask_dropout=0.0))


def curve_titles(lines: list[dict[str, Any]]) -> dict[str, str]:
    """By name, the metrics that show how a run went."""
    if lines and "search_score" in lines[0]:
        return {"search_score": "Best score in the search", "rooms": "Rooms found"}
    return {
        "mean_score": "Game score, last 100 episodes",
        "valid_share": "Share of commands that change the world",
    }


def load(
    run: str | Path,
    *,
    agent: AgentFactory | None = None,
    extractor: Extractor | None = None,
    game: str | Path | None = None,
    qa_model: str | Path | None = None,
) -> TrainedAgent:
    """Opens a run. It imports nothing that the folder names.

    Args:
        agent: the factory again, if the run was trained with your own.
        extractor: likewise.
        game: where the story file is, if it has moved.
        qa_model: likewise, the question-answering model.
    """
    folder = runs.reading(run, KIND)
    config = folder.settings(TrainConfig)
    place, checksum = str(folder.config.get("game")), folder.config.get("game_checksum")
    if not (factory := agent or AGENTS.get(config.agent)):
        raise UserError(f"{folder.path} was trained with {config.agent}; give it again by --agent")
    if (recorded := folder.config.get("extractor")) and not extractor:
        raise UserError(f"{folder.path} was trained with {recorded}; give it again to hexjax.load")
    given = folder.config | {"agent": name_of(factory), "extractor": None}
    is_same = given["agent"] == config.agent or "agent" in restated(folder.config, given)
    if not is_same and factory is not AGENTS.get(config.agent):
        _log.warning("%s was trained with %s, not %s", folder.path, config.agent, given["agent"])
    has_moved = Path(place).is_absolute() and not Path(place).exists()
    with Game(game or (Path(place).name if has_moved else place), valid_actions="off") as opened:
        if game_checksum(opened) != checksum:
            raise UserError(
                f"{opened.story.path}, or its description, is not what {folder.path} was trained "
                "on; give the original by --game"
            )
        if not extractor:
            config = dataclasses.replace(config, qa_model=str(qa_model or config.qa_model))
            extractor, of_model = named_extractor(config, opened, folder.config.get("qa_revision"))
            if of_model.get("qa_checksum") != folder.config.get("qa_checksum"):
                raise UserError(
                    f"{config.qa_model} is not the model that {folder.path} was trained with; "
                    "give the original by --qa-model"
                )
    factory, subwords = require_factory(factory), read_subwords(folder)
    module, encoder = assemble(factory, opened.info, subwords, config.model, config.memory)
    ours = algorithm_for(module, config, Parts())
    shapes = jax.eval_shape(ours.init, jax.random.key(0), encoder.blank()).params
    like = {"params": jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)}
    if not (saved := checkpoints.load(folder, like)):
        raise UserError(f"{folder.path} has no checkpoint yet; run its `hexjax train` again")
    params = saved.arrays["params"]
    with reading_damage(saved.folder):
        scale = reward_scale(saved, ours)
        if isinstance(encoder, CandidateEncoder):
            if not saved.host["progress"]["updates"]:
                raise UserError(f"{folder.path} has no policy yet; run its `hexjax train` again")
            encoder.candidates.load_json(saved.host["repertoire"])
    story = opened.story.path
    return TrainedAgent(
        folder.path, config, story, saved.step, module, params, encoder, extractor, scale
    )


def export(run: str | Path | TrainedAgent, out: str | Path) -> Path:
    """Writes a small folder that `load` opens: the weights, the vocabulary and the settings.

    It holds no saved game, episode or state of the optimiser, so it cannot be trained on.
    """
    trained = run if isinstance(run, TrainedAgent) else load(run)
    require_empty(expanded(out))
    source = runs.reading(trained.path, KIND)
    settings = source.config | {WEIGHTS_ONLY: True}
    host: dict[str, Any] = {"reward_scale": trained.reward_scale}
    if isinstance(trained.encoder, CandidateEncoder):
        host |= {"progress": {"updates": 1}, "repertoire": trained.encoder.candidates.to_json()}
    with runs.writing(out, KIND, settings) as folder:
        with replacing(folder.path / SUBWORDS) as stream:
            stream.write(trained.encoder.subwords.model)
        folder.write_summary(source.summary())
        checkpoints.save(folder, trained.env_steps, {"params": trained.params}, host)
        return folder.path


def game_checksum(game: Game) -> str:
    if game.description is None:
        return game.story.md5
    rules = game.description
    facts = (
        game.story.md5,
        *rules.templates,
        rules.score,
        rules.score_command,
        rules.victory,
        rules.death,
        *(rules.opening or ()),
    )
    return hashlib.md5("\n".join(facts).encode(), usedforsecurity=False).hexdigest()


def read_subwords(run: runs.Run) -> Subwords:
    path = run.path / SUBWORDS
    try:
        return Subwords(read_bytes(path, "vocabulary", 2**24) or b"empty")
    except RuntimeError:
        raise UserError(f"{path} is damaged; restore it, or train again in another --out") from None
