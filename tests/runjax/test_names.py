import dataclasses
import functools

import numpy as np
import optax
import pytest

from runjax import Named, UserError, checkpoints, runs
from runjax.names import is_unnamed, name_of


def scaled(factor):
    return lambda before, after: factor["room"]


@dataclasses.dataclass
class Scaled:
    factor: object


def test_an_importable_name_with_plain_arguments_is_a_name():
    assert name_of(scaled) == f"{__name__}:scaled"
    assert name_of(functools.partial(scaled, factor=(1, 2))) == f"{__name__}:scaled(factor=[1, 2])"
    assert name_of(Scaled(0.5)) == f"{__name__}:Scaled(factor=0.5)"


@pytest.mark.parametrize(
    "part",
    [
        scaled({"room": 0.1}),
        functools.partial(scaled, object()),
        Scaled(lambda: 0),
        Scaled(1).__repr__,
        optax.adam(1e-3),
    ],
)
def test_nothing_else_is_guessed(part):
    assert is_unnamed(name_of(part))


def test_a_run_goes_on_only_with_a_part_that_its_user_has_named(tmp_path):
    def train(part):
        with runs.writing(tmp_path, "toy", {"reward": name_of(part)}) as run:
            checkpoints.save(run, len(list(tmp_path.glob("checkpoints/*"))), {"w": np.ones(1)})

    train(scaled({"room": 0.1}))
    with pytest.raises(UserError, match=r"the reward has no importable name.*Named"):
        train(scaled({"room": 5.0}))
    train(Named("small", scaled({"room": 0.1})))
    with pytest.raises(UserError, match="named:small"):
        train(Named("large", scaled({"room": 5.0})))
