import shutil
from pathlib import Path

import pytest

from runjax import UserError

BELFRY_SOLUTION = (
    "north/north/take lamp/turn on lamp/north/down/take key/up/east/open cupboard/take clapper/"
    "west/unlock door with key/north/up/ring bell"
)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither see nor fill the user's cache. Their commands share what they compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def story():
    """Finds a benchmark game by name, or skips the test."""
    from hexjax.games import find_game

    def find(name):
        try:
            return find_game(name)
        except UserError:
            pytest.skip(f"{name} is not in HEXJAX_GAMES")

    return find


@pytest.fixture(scope="session")
def solution():
    return BELFRY_SOLUTION.split("/")


@pytest.fixture
def belfry():
    from hexjax.games import Game

    with Game("belfry", valid_actions="exact") as game:
        yield game


@pytest.fixture
def own_story(tmp_path):
    """A copy of the bundled game and its description, as a user's own."""
    from hexjax.games import find_game

    bundled = Path(find_game("belfry"))
    shutil.copy(bundled.with_suffix(".toml"), tmp_path / "mine.toml")
    return Path(shutil.copy(bundled, tmp_path / "mine.z5"))
