"""When the running command began. It stands apart from ``outputs``, which `--help` must not wait for."""

import contextlib
import time
from collections.abc import Iterator
from contextvars import ContextVar

started: ContextVar[float] = ContextVar("started")


@contextlib.contextmanager
def one_command() -> Iterator[None]:
    """Within this block, a file that was written since its start counts as written at the same time."""
    token = started.set(time.time())
    try:
        yield
    finally:
        started.reset(token)
