"""The one guard of every file that fairpick writes for a user."""

import contextlib
import hashlib
import itertools
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.io.atomic import BusyError, cannot_write, file_target, sole_writer
from fairpick.io.reading import scan_table
from fairpick.io.started import started
from fairpick.io.writing import table_format

StrPath = str | os.PathLike[str]

_RECORD = "project.sqlite"
_PROJECT_PARTS = (_RECORD, f"{_RECORD}-journal", "rows", "encoded", "serve-links.json")


class Output(NamedTuple):
    """A file to write.

    Attributes
    ----------
    path : path
    kind : str
        For messages, such as "a model file".
    is_own : function of a path
        Whether a file is an earlier output of this kind, with nothing of the user's in it. It may raise
        `UnsavedWorkError`; any other failure to read the file means no.
    """

    path: StrPath
    kind: str
    is_own: Callable[[Path], bool]


class UnsavedWorkError(FairpickError):
    """A file holds work that is nowhere else. The message continues a sentence that starts with its name."""


@contextlib.contextmanager
def claim(*outputs: Output, inputs: Iterable[object] = (), force: bool = False) -> Iterator[None]:
    """Refuse before any work if an output would destroy something; then keep other writers off until the block ends.

    ``force`` replaces a file of another kind. It never replaces a project's own files, one of the paths among
    ``inputs``, or what is being written at the same time.
    """
    since = started.get(time.time())
    read = [Path(os.path.realpath(Path(path).expanduser())) for path in inputs if isinstance(path, str | os.PathLike)]
    targets = [file_target(output.path) for output in outputs]
    for (one, a), (other, b) in itertools.combinations(zip(outputs, targets, strict=True), 2):
        if str(a).casefold() == str(b).casefold():
            raise FairpickError(f"{one.path} cannot be both {one.kind} and {other.kind}. Give each a name of its own.")
    with contextlib.ExitStack() as locks:
        for output, target in zip(outputs, targets, strict=True):
            try:
                _check_place(output.path, target, read)
                locks.enter_context(sole_writer(target))
                # A command that started with this one may be done already.
                if target.exists() and since < target.stat().st_mtime <= time.time():
                    raise BusyError
                if not force and target.exists() and target.stat().st_size:
                    _check_content(output)
            except BusyError:
                raise FairpickError(
                    f"Another command is writing {output.path} at the same time. Choose another name."
                ) from None
            except OSError as error:
                raise cannot_write(output.path, error) from error
        yield


def json_of(format_name: str) -> Callable[[Path], bool]:
    """Recognises a JSON file that starts by naming this format."""
    return lambda path: b"".join(start_of(path).split()).startswith(
        f'{{"format":"{format_name}"'.replace(" ", "").encode()
    )


def record(path: StrPath) -> None:
    """Note a file's checksum in the user's cache, for outputs whose content looks like any table of the user's."""
    with contextlib.suppress(OSError):  # the file then counts as theirs
        note, checksum = _note_of(file_target(path))
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(checksum)


def is_recorded(path: Path) -> bool:
    """Whether a file is just as `record` saw it."""
    note, checksum = _note_of(file_target(path))
    return os.path.isfile(note) and note.read_bytes() == checksum  # noqa: PTH113 (Path raises without permission)


def _note_of(target: Path) -> tuple[Path, bytes]:
    from platformdirs import user_cache_dir

    folder = Path(os.environ.get("FAIRPICK_CACHE") or user_cache_dir("fairpick"), "written")
    with target.open("rb") as file:
        return folder / hashlib.sha256(os.fsencode(target)).hexdigest(), hashlib.file_digest(file, "sha256").digest()


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _check_place(path: StrPath, target: Path, inputs: list[Path]) -> None:
    spellings = (target, Path(os.path.abspath(Path(path).expanduser())))  # noqa: PTH100 (links must stay)
    for part in (part for spelling in spellings for part in (spelling, *spelling.parents)):
        if part.name.lower() in _PROJECT_PARTS and part.with_name(_RECORD).is_file():
            raise FairpickError(f"{path} would overwrite a part of the project. Choose another name.")
    for read in filter(Path.exists, inputs if target.exists() else ()):
        if target.samefile(read) or target.is_relative_to(read):
            raise FairpickError(f"Writing {path} would replace your file, which is being read. Choose another name.")


def _check_content(output: Output) -> None:
    cause = f"exists, and is not {output.kind} as fairpick would write it here."
    try:
        with warnings.catch_warnings(action="ignore", category=FairpickNotice):
            if output.is_own(Path(output.path).expanduser()):
                return
    except UnsavedWorkError as error:
        cause = str(error)
    except (FairpickError, ValueError):
        pass
    raise FairpickError(
        f"{output.path} {cause} Choose another name, or replace it with --force (force=True in Python)."
    )


def written_cells(path: Path) -> Iterator[pl.DataFrame]:
    """The file's cells, in at least one chunk."""
    chunks = scan_table(path, typed=())
    first = next(chunks)
    if table_format(path) == ".xlsx":
        import fastexcel

        if len(set(fastexcel.read_excel(path.read_bytes()).sheet_names) - {"choices"}) > 1:
            raise UnsavedWorkError("has worksheets that fairpick did not write.")
    yield first.cells
    yield from (chunk.cells for chunk in chunks)
