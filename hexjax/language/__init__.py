"""Text as numbers."""

from hexjax.language.subwords import Subwords

__all__ = ["Subwords"]
