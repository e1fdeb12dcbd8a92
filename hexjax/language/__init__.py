"""Text as numbers: a game's own sub-words, and the pretrained transformers.

The names below load on first use, so that readers of data start no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
