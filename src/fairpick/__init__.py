"""Pick which rows to label, and get a model that meets a fairness target on new rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
