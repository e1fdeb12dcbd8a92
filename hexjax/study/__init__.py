"""The paper's studies with people: blinded forms to hand out, and statistics of the answers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
