"""The text encoding and the separator of a CSV file."""

import math
import re
from pathlib import Path

from fairpick.data import limits
from fairpick.data.files import packing
from fairpick.errors import FairpickError, notify

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 50
# Left to choose among all encodings, the detector takes a third of short Western samples for rarer code pages.
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODE_PAGES = {"cp1252": "Windows-1252", "gb2312": "GB2312", "gbk": "GBK"}
_OTHER_FORMAT = re.compile(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!doctype|<html|<table|%pdf)', re.IGNORECASE)


def _not_a_table(path: Path) -> FairpickError:
    return FairpickError(
        f"{path} is not a table in a format and text encoding that fairpick reads. Save it as CSV UTF-8, as an Excel "
        "workbook or as Parquet."
    )


def find_encoding(path: Path) -> str:
    """Judge by the first block that is not ASCII, as the first accent may come late in a file."""
    blocks = packing.byte_blocks(path, limits.MAX_UNPACKED_BYTES)
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None:
        return "utf_8"
    import charset_normalizer

    found = charset_normalizer.from_bytes(
        sample, cp_isolation=[*_UNICODE, *_CODE_PAGES], threshold=math.inf, preemptive_behaviour=False
    )
    best = found.best()
    if best is None:
        raise _not_a_table(path)
    # Valid UTF-8 is no accident, however odd its symbols look to the detector.
    if b"\0" not in sample and any("utf_8" in match.could_be_from_charset for match in found):
        return "utf_8_sig"
    if best.encoding in _CODE_PAGES:
        word = next((word for word in re.split(r'[ \t\r\n,;|"]', str(best)) if not word.isascii()), "")
        notify(
            f"{path} is read as {_CODE_PAGES[best.encoding]} text, as in {word[:30]!r}. If letters look wrong, "
            "save it as CSV UTF-8."
        )
    return best.encoding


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
