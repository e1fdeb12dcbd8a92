"""From the game that a user names to its episodes: a story's on the host, any other's in arrays."""

import contextlib
import hashlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hexjax import worlds
from hexjax.config.training import TrainConfig
from hexjax.envs.batches import Batched, Vmapped
from hexjax.envs.contract import require_env
from hexjax.envs.curiosity import Curious
from hexjax.envs.env import Env
from hexjax.envs.observations import Encoder
from hexjax.envs.stories import story_vocabulary, train_subwords
from hexjax.envs.vocabulary import Vocabulary, WholeWords
from hexjax.games import Game
from hexjax.games.catalogue import known_name
from hexjax.knowledge import Extractor, QAExtractor, extract_by_rules
from hexjax.language import Subwords
from hexjax.language.reader import Reader
from hexjax.models import AgentSpec
from hexjax.models.base import needs_of
from hexjax.training import migrations
from hexjax.training.parts import TINY_SPEC, Method, Methods, Parts, agent_for, resolved
from runjax import UserError, runs
from runjax.devices import usable_cpus
from runjax.errors import reading_damage
from runjax.files import expanded, read_bytes, replacing, write_json
from runjax.names import Named, name_of, unwrapped

AnyGame = str | Path | Env | Named[Env]
_SUBWORDS, _VOCABULARY = "subwords.model", "vocabulary.json"
SIZES = "slots", "num_words", "num_pieces", "num_relations"


class Setup(NamedTuple):
    envs: Batched
    config: TrainConfig
    """With every part named."""
    parts: Parts
    """With every part at hand."""
    method: Method
    identity: dict[str, Any]
    """What a run records of its game, to find and know it again."""


def as_env(game: AnyGame, split: str = "train") -> Env | None:
    """None for a story."""
    if isinstance(game, str | Path):
        return worlds.find_world(str(game), split)
    return require_env(unwrapped(game))


@contextlib.contextmanager
def set_up(
    game: AnyGame, config: TrainConfig, parts: Parts, methods: Methods, run: runs.Run | None = None
) -> Iterator[Setup]:
    """For training, which goes on with the vocabulary of an earlier `run` on the same game."""
    env = as_env(game)
    config, parts = resolved(config, parts, env is None)
    needs = needs_of(agent_for(parts.agent, TINY_SPEC, config))
    method = methods(needs)
    config = method.require(config, env is None)
    if env is not None:
        envs = Vmapped(Curious(env) if config.reward == "game+im" else env)
        name = name_of(game) if isinstance(game, Named) else getattr(env, "name", name_of(env))
        identity = {
            "game": envs.name,
            "environment": name,
            "sizes": sizes_of(env.spec, envs.vocabulary),
        }
        yield Setup(envs, config, parts, method, identity)
        return
    recorded = run.config if run else {}
    with open_story(str(game), config) as story:
        story.start(config.emulator_seed)  # a fault in the description must not claim the folder
        if "reward" not in parts.names:
            story.require_score()
        identity = _identity(story, str(game), config)
        extractor = parts.extractor
        if not extractor:
            extractor, of_model = named_extractor(config, story, recorded.get("qa_revision"))
            identity |= of_model
        is_same = recorded.get("game_checksum") == identity["game_checksum"]
        vocabulary = read_vocabulary(run, story) if run and is_same else None
        if vocabulary is None:
            subwords = train_subwords(story, config.model.max_pieces)
            vocabulary = story_vocabulary(story, subwords, method.story_env.templates(story.info))
        assert parts.reward is not None
        limits = config.emulator_seed, config.max_changes, config.max_idle
        encoder = Encoder(vocabulary, config.model, needs)
        host = method.story_env(story, encoder, extractor, parts.reward, *limits)
        yield Setup(host, config, parts, method, identity)


def open_story(game: str | Path, config: TrainConfig) -> Game:
    workers = config.workers or max(1, min(usable_cpus(), config.environments // 2))
    return Game(
        game, valid_actions=config.valid_actions, thoroughness=config.thoroughness, workers=workers
    )


def sizes_of(spec: AgentSpec, vocabulary: Vocabulary | None) -> dict[str, Any]:
    """As JSON, the part of a `spec` that the game fixes, and a checksum of what its ids mean."""
    meaning = vocabulary and zlib.crc32(json.dumps(vocabulary.listed).encode())
    return json.loads(json.dumps({name: getattr(spec, name) for name in SIZES} | {"ids": meaning}))


def game_checksum(game: Game) -> str:
    if (rules := game.description) is None:
        return game.story.md5
    endings = rules.victory, rules.death + rules.defeat, *(rules.opening or ())
    facts = game.story.md5, *rules.templates, rules.score, rules.score_command, *endings
    return hashlib.md5("\n".join(facts).encode(), usedforsecurity=False).hexdigest()


def named_extractor(
    config: TrainConfig, game: Game, revision: str | None = None
) -> tuple[Extractor, dict[str, str | None]]:
    """With what a run records of its model, if it has one, to find and know that model again."""
    if config.graph == "rules":
        return extract_by_rules, {}
    reader = Reader(config.qa_model, revision=revision)
    reader.model.require_unseen(known_name(game.story))
    of_model = {"qa_checksum": reader.model.checksum(), "qa_revision": reader.model.revision}
    return QAExtractor(reader), of_model


def write_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    """Those of its files that the folder lacks."""
    tokeniser, listed = vocabulary.tokeniser, dict(vocabulary.listed)
    if isinstance(tokeniser, WholeWords):
        listed["tokens"] = tokeniser.tokens[2:]
    if not (folder / _VOCABULARY).exists():
        write_json(folder / _VOCABULARY, listed)
    if isinstance(tokeniser, Subwords) and not (folder / _SUBWORDS).exists():
        with replacing(folder / _SUBWORDS) as stream:
            stream.write(tokeniser.model)


def read_vocabulary(run: runs.Run, story: Game | None) -> Vocabulary | None:
    """None if the run has none, or has a story's, which is cut as the `story` cuts words."""
    file, pieces = run.path / _VOCABULARY, run.path / _SUBWORDS
    with reading_damage(file):
        listed = json.loads(read_bytes(file, "vocabulary", 2**24)) if file.exists() else None
        if listed and "tokens" in listed:
            return Vocabulary(tokeniser=WholeWords(listed.pop("tokens")), **listed)
    if not (story and pieces.exists()):
        return None
    try:
        subwords = Subwords(read_bytes(pieces, "vocabulary", 2**24) or b"empty")
    except RuntimeError:
        raise UserError(f"{pieces} is damaged; restore it, or train in another --out") from None
    with reading_damage(file):
        return story_vocabulary(story, subwords, **listed or migrations.vocabulary(run, story))


def _identity(story: Game, name: str, config: TrainConfig) -> dict[str, Any]:
    qa_folder = expanded(config.qa_model)
    return {
        "game": str(story.story.path) if expanded(name).is_file() else name,
        "game_checksum": game_checksum(story),
        "qa_model": str(qa_folder.resolve()) if qa_folder.is_dir() else config.qa_model,
    }
