"""Slow work on a project in a process of its own, where a fit cannot hold up the threads that answer key presses."""

import contextlib
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Protocol, TypeVar

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.project.project import Project

Result = TypeVar("Result")
_NICENESS = 5  # on a small machine, the server and the owner's own browser go first
_STOPPING = "The server is stopping."
_DIED = "The process that fits the model stopped. If the server printed no cause, memory may have run out."


class Runner(Protocol):
    def __call__(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """``job(project, *arguments)``, wherever it runs."""


class Worker:
    """A :class:`Runner` that does one job at a time. Its process starts at the first, and again if it has died."""

    def __init__(self, path: Path, trusted: Collection[str] = ()) -> None:
        self._opening = (path, tuple(trusted))
        self._turn = threading.Lock()
        self._process: Any = None
        self._pipe: Any = None
        self._is_closed = False

    def __call__(self, job: Callable[..., Result], *arguments: Any) -> Result:
        with self._turn:
            if self._is_closed:
                raise FairpickError(_STOPPING)
            if self._process is None or not self._process.is_alive():
                self._start()
            try:
                self._pipe.send((job, arguments))
                result = self._pipe.recv()
            except (EOFError, OSError):
                self._process.join()
                raise FairpickError(_STOPPING if self._is_closed else _DIED) from None
        if isinstance(result, FairpickError):
            raise result
        return result

    def close(self) -> None:
        """Stop at once, even in mid-job. A job writes in one transaction, if at all."""
        self._is_closed = True
        if self._process is not None:
            self._process.kill()
            self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_work, args=(far_end, *self._opening))
        process.start()
        far_end.close()
        self._process = process
        if self._is_closed:  # meanwhile
            self.close()


def _work(pipe: Any, path: Path, trusted: Collection[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then closes its workers
    warnings.simplefilter("ignore", FairpickNotice)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    project = Project(path, trusted=trusted)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            job, arguments = pipe.recv()
            try:
                result = job(project, *arguments)
            except FairpickError as error:
                result = error
            except OSError as error:
                result = FairpickError(str(error))
            pipe.send(result)


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(0)
