"""The text encoding and the separator of a CSV file."""

import codecs
import re
from pathlib import Path

from fairpick.data import limits
from fairpick.data.files import packing
from fairpick.errors import FairpickError, notify

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 50
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
_OTHER_FORMAT = re.compile(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!doctype|<html|<table|%pdf)', re.IGNORECASE)


def _not_a_table(path: Path) -> FairpickError:
    return FairpickError(
        f"{path} is not a table in a format and text encoding that fairpick reads. Save it as CSV UTF-8, as an Excel "
        "workbook or as Parquet."
    )


def find_encoding(path: Path, named: str | None) -> str:
    """Judge by the first block that is not ASCII, as the first accent may come late in a file."""
    blocks = packing.byte_blocks(path, limits.MAX_UNPACKED_BYTES)
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None:
        return named or "utf_8"
    import chardet

    if b"\0" not in sample:  # The detector knows prose, so it is shown the distinct cells that are no numbers.
        sample = b",".join(dict.fromkeys(filter(_LETTER.search, re.split(rb"[,;\t\r\n]", sample))))
    web = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=web, max_bytes=len(sample), prefer_superset=True)["encoding"] or ""
    if found.lower().startswith("utf"):  # which is no accident
        if named and codecs.lookup(named).name[:5] != found.lower()[:5]:
            raise FairpickError(f"{path} is {found.upper()} text, not {named}. Name no encoding for it.")
        return found
    if not (named or found):
        raise _not_a_table(path)
    if not named:
        word = next((word for word in sample.decode(found, "replace").split(",") if not word.isascii()), "")
        notify(f"{path} is read as {found} text, as in {word[:30]!r}. If letters look wrong, use --encoding.")
    return named or found


def find_separator(path: Path, start: str) -> str:
    """The separator of a file whose text begins with `start`."""
    if "\0" in start:
        line = start.count("\n", 0, start.index("\0")) + 1
        raise FairpickError(
            f"{path}, line {line} holds a NUL character, so the file is damaged or is not text. Save the table "
            "again as CSV UTF-8, as an Excel workbook or as Parquet."
        )
    if _OTHER_FORMAT.match(start):
        raise _not_a_table(path)
    # Quoted text says nothing of the separator, and a sample cut in the middle of it would mislead.
    unquoted = re.sub(r'"[^"]*"', "x", start).replace('"', "")
    lines = [line for line in unquoted.split("\n") if line.strip()][:_SAMPLE_LINES]
    spread = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    candidates = [mark for mark in _SEPARATORS if 2 * spread[mark] >= max(spread.values()) > 0]
    # CleverCSV takes as long to import as Polars, so it is asked only when there is a choice.
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    if dialect is None or dialect.delimiter not in candidates:
        raise FairpickError(
            f"Cannot tell whether {' or '.join(map(repr, candidates))} separates the columns of {path}. Save it again "
            "from a spreadsheet, or put quotes around every cell."
        )
    return dialect.delimiter
