"""The names that hexjax passes on from runjax."""

from runjax import DivergedError, Named, UserError
from runjax.devices import prepare_process
from runjax.tensorboard import TensorBoard

__all__ = ["DivergedError", "Named", "TensorBoard", "UserError", "prepare_process"]
