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
                raise FairpickError("The server is stopping.")
            if self._process is None or not self._process.is_alive():
                self._start()
            try:
                self._pipe.send((job, arguments))
                result = self._pipe.recv()
            except (EOFError, OSError):
                self._process.join()
                raise FairpickError(
                    "The process that fits the model stopped. If the server printed no cause, memory may have run out."
                ) from None
        if isinstance(result, FairpickError):
            raise result
        return result

    def close(self) -> None:
        """Stop at once, even in mid-job. Jobs never write to the project."""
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


def _work(pipe: Any, path: Path, trusted: Collection[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then closes its workers
    warnings.simplefilter("ignore", FairpickNotice)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    project = Project(path, trusted=trusted)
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
