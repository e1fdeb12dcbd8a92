"""The failures that a command reports in one line."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the mend."""


class DivergedError(RuntimeError):
    """A loss stopped being finite. The last good checkpoint is kept."""
