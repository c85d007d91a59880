"""What fairpick raises and warns."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any


class FairpickError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class NotEnoughLabelsError(FairpickError):
    """No model can be fitted yet. The message says which labels are lacking."""


class TargetUnreachableError(FairpickError):
    """The fairness target cannot be met even on the pool."""


class StrayWordsError(FairpickError):
    """Some ``columns`` of numbers or dates hold a few words."""

    def __init__(self, message: str, columns: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class FairpickNotice(UserWarning):
    """Something that the user should know about input that was accepted."""


def notify(message: str) -> None:
    """Tell the user about accepted input: a warning in Python, a plain line on the command line."""
    warnings.warn(message, FairpickNotice, stacklevel=3)


@contextlib.contextmanager
def notices_to(receive: Callable[[str], None]) -> Iterator[None]:
    """Pass the block's notices to ``receive``, in place of showing them as warnings. Other warnings are shown."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def divert(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
            if issubclass(category, FairpickNotice):
                receive(str(message))
            else:
                show(message, category, *where, **more)

        warnings.showwarning = divert  # type: ignore[assignment]
        yield


@contextlib.contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Gather all of the block's notices in a list, repeated ones too."""
    notices: list[str] = []
    with notices_to(notices.append):
        warnings.simplefilter("always", FairpickNotice)
        yield notices


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of whatever is refused in the block."""
    try:
        yield
    except FairpickError as error:
        raise FairpickError(f"{source}: {error}") from error
