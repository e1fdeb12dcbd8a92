"""HEX-RL: agents that play text games, build a knowledge graph and explain their commands.

The names in `__init__.pyi` load on first use, so importing the package is quick and starts no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
