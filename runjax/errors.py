"""The failures that a command reports in one line."""

import contextlib
from collections.abc import Iterator
from os import PathLike


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the mend."""


class DivergedError(RuntimeError):
    """A loss stopped being finite. The last good checkpoint is kept."""


@contextlib.contextmanager
def reading_damage(path: PathLike[str]) -> Iterator[None]:
    """For a block that only takes in what is stored at `path`: its failure is the file's fault."""
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:  # a parser's, or whatever a value of the wrong kind brings about
        raise UserError(f"{path} is damaged ({repr(error)[:200]}); restore it") from error
