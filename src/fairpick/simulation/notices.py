"""Hold notices back, so that one that many trials raise is given once."""

import contextlib
import warnings
from collections.abc import Iterator

from fairpick.errors import FairpickNotice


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
