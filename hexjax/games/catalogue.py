"""Finding story files, and fetching those of the benchmark."""

import dataclasses
import difflib
import http.client
import os
import urllib.request
from collections.abc import Iterable
from pathlib import Path

from hexjax.games.story import MAX_STORY_BYTES, Story, jericho_bindings
from runjax import UserError
from runjax.files import expanded, replacing
from runjax.terminal import printable

BUNDLED_GAME = "belfry"
PAPER_GAMES = (
    "zork1",
    "library",
    "detective",
    "balances",
    "pentari",
    "ztuu",
    "ludicorp",
    "deephome",
    "temple",
)
SUITE_URL = "https://github.com/BYU-PCCL/z-machine-games/raw/master/jericho-game-suite"
_BUNDLED_FOLDER = Path(__file__).parent / "bundled"
_SUFFIXES = (".z3", ".z4", ".z5", ".z7", ".z8", ".zblorb", ".zlb")


@dataclasses.dataclass(frozen=True)
class Listing:
    name: str
    path: Path | None
    """None if the game is not on this machine."""


def jericho_games() -> dict[str, tuple[str, str]]:
    """The file name and MD5 of each game that Jericho can score, by name."""
    return {Path(game["rom"]).stem: (game["rom"], md5) for md5, game in jericho_bindings().items()}


def known_name(story: Story) -> str:
    """Jericho's name for a story, whatever its file is called; for any other, the file's."""
    names = (name for name, (_, md5) in jericho_games().items() if md5 == story.md5)
    return next(names, printable(story.path.stem))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexjax" / "games"


def _stories_at_hand() -> dict[str, Path]:
    named = os.environ.get("HEXJAX_GAMES", "").split(os.pathsep)
    folders = [*(expanded(name) for name in named if name), cache_folder()]
    found: dict[str, Path] = {}
    for folder in (*folders, _BUNDLED_FOLDER):
        for path in _stories_in(folder):
            found.setdefault(path.stem.lower(), path)
    return found


def _stories_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if path.suffix.lower() in _SUFFIXES]


def list_games() -> list[Listing]:
    """The games on this machine, then those that `fetch_game` can get."""
    at_hand = _stories_at_hand()
    absent = sorted(jericho_games().keys() - at_hand.keys())
    return [Listing(name, at_hand.get(name)) for name in (*sorted(at_hand), *absent)]


def find_game(game: str | Path) -> Path:
    """The story file for a path, or for a name in `$HEXJAX_GAMES`, the cache or the package."""
    path = expanded(game)
    if path.is_file():
        return path
    if path.name != str(game):
        raise UserError(f"there is no story file at {path}; check the path")
    name = (path.stem if path.suffix.lower() in _SUFFIXES else path.name).lower()
    at_hand, known = _stories_at_hand(), jericho_games()
    if name in at_hand:
        return at_hand[name]
    if name in known:
        raise UserError(
            f"{name} is not on this machine; run `hexjax games fetch {name}`, "
            "or add its folder to HEXJAX_GAMES"
        )
    raise _unknown_game(str(game), [*at_hand, *known])


def find_games(games: Iterable[str | Path]) -> list[Path]:
    """As `find_game`, where a folder stands for the stories in it."""
    return [path for game in games for path in (_stories_in(expanded(game)) or [find_game(game)])]


def fetch_game(name: str, url: str = SUITE_URL) -> Path:
    """Downloads a game into the user's cache, unless it is there, and checks its MD5."""
    known = jericho_games()
    if bundled := [path for path in _stories_in(_BUNDLED_FOLDER) if path.stem == name]:
        return bundled[0]
    if name not in known:
        raise _unknown_game(name, list(known))
    file, md5 = known[name]
    path, address = cache_folder() / file, f"{url.rstrip('/')}/{file}"
    if path.is_file() and Story(path, path.read_bytes()).md5 == md5:
        return path
    try:
        with urllib.request.urlopen(address, timeout=30) as response:
            data = response.read(MAX_STORY_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(
            f"cannot download {address} ({error}); check the network, or put {file} in a folder "
            "of HEXJAX_GAMES"
        ) from None
    if Story(path, data).md5 != md5:
        raise UserError(f"{address} fails its checksum, so it was not kept; try another --url")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        stream.write(data)
    return path


def _unknown_game(name: str, names: list[str]) -> UserError:
    guesses = difflib.get_close_matches(name, names, n=1)
    guess = f"did you mean {guesses[0]}? " if guesses else ""
    return UserError(f"no game or file is called {name!r}; {guess}`hexjax games list` shows all")
