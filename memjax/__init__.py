"""A differentiable neural computer that explains itself by what it read.

`__init__.pyi` lists the public names. Each loads on first use, so importing this loads no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
