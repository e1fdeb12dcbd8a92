"""What hexjax and memjax share: run folders, checkpoints, the command shell and the page shell.

Only the names below are public; the modules serve the two packages.
"""

from runjax.errors import DivergedError, UserError
from runjax.names import Named

__all__ = ["DivergedError", "Named", "UserError"]
