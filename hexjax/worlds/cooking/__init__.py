"""TextWorld's cooking game (Côté et al., 2018; Trischler et al., 2019) in pure JAX."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
