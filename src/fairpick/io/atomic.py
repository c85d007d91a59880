"""Atomic writes, with locks and scratch folders that the next process removes if this one is killed."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fairpick.errors import FairpickError

_PREFIX, _LOCK = ".fairpick-scratch-", ".lock"
_WAIT_SECONDS = 0.1  # a sweep holds a lock for a moment
_CAN_DELETE_OPEN_FILES = os.name == "posix"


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
def sole_writer(path: Path, wait: float = _WAIT_SECONDS) -> Iterator[None]:
    """Hold the right to write ``path``, or raise `BusyError`. Folders made for it are removed if they stay empty."""
    made = [folder for folder in path.parents if not folder.exists()]
    name = hashlib.blake2b(os.fsencode(path.name.casefold()), digest_size=8).hexdigest()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.with_name(f"{_PREFIX}{name}{_LOCK}"), wait):
            yield
    finally:
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()


def _sweep(parent: Path) -> None:
    """Remove what other processes left. A folder is made after its lock is taken, so a free lock marks a dead one."""
    for lock in {path.with_suffix(_LOCK) for path in parent.glob(f"{_PREFIX}*")}:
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
        if os.getpid() == owner:
            # Whoever waits on the deleted file notices, and locks a new one. On Windows filelock deletes it afterwards.
            if _CAN_DELETE_OPEN_FILES:
                with contextlib.suppress(OSError):
                    path.unlink()
            lock.release()


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once the block has ended without error.

    A failure, a full disk or a kill leaves the old file as it was. Missing folders are made. The temporary path has a
    folder to itself, which a writer may use for scratch files.

    Raises
    ------
    FairpickError
        If the file cannot be written.
    """
    target = file_target(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as folder:
            (temporary := folder / target.name).touch()
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 with the text's own line ends, whole or not at all. The bytes are the same on every system."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))


def file_target(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace, behind any links."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if os.path.exists(target) and not target.is_file():  # noqa: PTH110 (Path.exists raises without permission)
        raise FairpickError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    return target


def cannot_write(path: str | os.PathLike[str], error: OSError) -> FairpickError:
    if file := next(filter(os.path.isfile, Path(path).expanduser().parents), None):
        return FairpickError(f"Cannot write {path}: there is a file called {file}. Choose another folder.")
    return FairpickError(
        f"Cannot write {path}: {error.strerror or error}. Check that the disk has room, that you may write "
        "there, and that no other program has the file open."
    )
