"""What fairpick raises and warns."""

import warnings


class FairpickError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class NotEnoughLabelsError(FairpickError):
    """No model can be fitted yet. The message says which labels are lacking."""


class TargetUnreachableError(FairpickError):
    """The fairness target cannot be met even on the pool."""


class FairpickNotice(UserWarning):
    """Something that the user should know about input that was accepted."""


def notify(message: str) -> None:
    """Tell the user about accepted input: a warning in Python, a plain line on the command line."""
    warnings.warn(message, FairpickNotice, stacklevel=3)
