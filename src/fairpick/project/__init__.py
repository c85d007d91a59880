"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
