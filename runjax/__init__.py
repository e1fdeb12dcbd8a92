"""What hexjax and memjax share: run folders, checkpoints, the command shell and the page shell.

Only the exceptions are public; the modules serve the two packages.
"""

from runjax.errors import DivergedError, UserError

__all__ = ["DivergedError", "UserError"]
