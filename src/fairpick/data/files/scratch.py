"""Locks and scratch folders that outlive no process: what a killed one leaves, the next one removes."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX, _LOCK = ".fairpick-scratch-", ".lock"
_WAIT_SECONDS = 0.1  # a sweep holds a lock for a moment


class BusyError(Exception):
    """Another thread or process holds the lock."""


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in ``parent``, or a private one among the system's temporary files, removed at the end."""
    folder = (parent or Path(tempfile.gettempdir())) / f"{_PREFIX}{os.urandom(8).hex()}"
    _sweep(folder.parent)
    owner = os.getpid()  # a forked child must leave its parent's files
    with _locked(folder.with_suffix(_LOCK), -1):
        folder.mkdir(0o777 if parent else 0o700)
        try:
            yield folder
        finally:
            if os.getpid() == owner:
                shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold the right to write ``path``, or raise `BusyError`. Folders made for it are removed if they stay empty."""
    made = [folder for folder in path.parents if not folder.exists()]
    name = hashlib.blake2b(os.fsencode(path.name.casefold()), digest_size=8).hexdigest()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.with_name(f"{_PREFIX}{name}{_LOCK}"), _WAIT_SECONDS):
            yield
    finally:
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()


def _sweep(parent: Path) -> None:
    """A folder is made after its lock is taken, so a lock that is free marks a dead one."""
    for lock in parent.glob(f"{_PREFIX}*{_LOCK}"):
        with contextlib.suppress(BusyError, OSError), _locked(lock, 0):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)


@contextlib.contextmanager
def _locked(path: Path, seconds: float) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock, owner = FileLock(path, thread_local=False), os.getpid()
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        raise BusyError from None
    try:
        yield
    finally:
        # Removed while it is held: whoever waits on the old file notices, and locks a new one.
        if os.getpid() == owner:
            with contextlib.suppress(OSError):
                path.unlink()
            lock.release()
