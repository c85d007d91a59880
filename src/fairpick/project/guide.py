"""The owner's instructions for labellers."""

import os
from pathlib import Path

from fairpick.errors import FairpickError
from fairpick.io import compression
from fairpick.io.csv import find_encoding

MAX_CHARACTERS = 30_000  # a spreadsheet's cell holds little more


def read_guide(guide: str | os.PathLike[str] | None) -> str | None:
    """The Markdown in a file, or in the string itself unless that is a file's name."""
    if guide is None:
        return None
    if not isinstance(guide, str | os.PathLike):
        raise FairpickError(f"guide takes a Markdown file or its text, got {type(guide).__name__}.")
    text = os.fspath(guide)
    # Unlike Path.is_file, isfile bears a text that is too long for a name.
    is_name = "\n" not in text and (text.lower().endswith((".md", ".markdown", ".txt")) or os.path.isfile(text))  # noqa: PTH113
    if is_name or not isinstance(guide, str):
        text = _read(Path(text).expanduser())
    if len(text := "\n".join(text.lstrip("\ufeff").strip().splitlines())) > MAX_CHARACTERS:
        raise FairpickError(f"The guide has {len(text):,} characters. Shorten it to {MAX_CHARACTERS:,}.")
    return text or None


def _read(path: Path) -> str:
    if not path.is_file():
        raise FairpickError(f"There is no file {path} to take the guide from. Check its name and its folder.")
    content = compression.in_memory(path, 100 * MAX_CHARACTERS).getvalue()
    try:
        text = content.decode(find_encoding(path, None))
    except (FairpickError, UnicodeError):
        text = "\0"
    if "\0" in text:
        raise FairpickError(f"{path} is not plain text. Save the guide as Markdown or text, in UTF-8.")
    return text
