import pytest

from hexjax.games import Game


@pytest.fixture(scope="session")
def shared_belfry():
    with Game("belfry", valid_actions="exact") as game:
        yield game


@pytest.fixture
def belfry(shared_belfry):
    """Starting a worker costs more than most tests, and the exact search learns nothing."""
    shared_belfry.counts.clear()
    return shared_belfry
