"""What fairpick raises and warns."""

import contextlib
import warnings
from collections.abc import Iterator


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


@contextlib.contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Gather the block's notices in a list, in place of showing them. Other warnings pass."""
    notices: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", FairpickNotice)
        show = warnings.showwarning

        def collect(message: Warning | str, category: type[Warning], *where: object) -> None:
            if issubclass(category, FairpickNotice):
                notices.append(str(message))
            else:
                show(message, category, *where)  # type: ignore[arg-type]

        warnings.showwarning = collect  # type: ignore[assignment]
        yield notices


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of whatever is refused in the block."""
    try:
        yield
    except FairpickError as error:
        raise FairpickError(f"{source}: {error}") from error
