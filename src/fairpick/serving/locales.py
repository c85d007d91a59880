"""What a person's language settles about a typed number, before the task's parser reads it."""

import re
import unicodedata

from fairpick.errors import FairpickError

# One mark, with one to three digits before it and at least three after it. It may separate thousands or decimals.
_ONE_MARK = re.compile(r"([^\d.,]*[1-9]\d{0,2})([.,])(\d{3,})(\D*)")


def without_grouping(text: str, decimal_mark: str, group_mark: str | None) -> str:
    """``text`` without the person's own thousands mark in 12,500.

    12,5000 is refused unless the comma is the person's decimal mark, since it may be 12,500 with a key pressed twice.
    """
    found = _ONE_MARK.fullmatch(unicodedata.normalize("NFKC", text))
    if found is None or found[2] == decimal_mark:
        return text
    before, mark, digits, after = found.groups()
    if len(digits) > 3:
        whole, fraction = (before + between + digits + after for between in ("", decimal_mark))
        raise FairpickError(f"{text!r} can be read in two ways. Type {whole} or {fraction}.")
    return before + digits + after if mark == group_mark else text
