"""From traces and trajectories to reasons that people can read, and to tests of those reasons."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
