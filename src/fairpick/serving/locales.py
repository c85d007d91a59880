"""What a person's language settles about a typed number, before the task's parser reads it."""

import re

from fairpick.errors import FairpickError


def without_grouping(text: str, decimal_mark: str, group_mark: str | None) -> str:
    """``text`` without the person's own thousands mark in 12,500. What stays open to two readings is refused."""
    if re.search(r"\d\s*[-–−]\W*$", text):
        raise FairpickError(f"{text!r} can be read in two ways. Put a minus first, or leave the dash out.")
    foreign = "," if decimal_mark == "." else "."
    if not (parts := re.fullmatch(rf"(\D*)([1-9][\d\s'’]*)[{foreign}](\d{{3}})(\D*)", text)):
        return text
    before, lead, last, after = parts.groups()
    if len(lead) > 3 or not lead.isdigit():
        raise FairpickError(f"{text!r} can be read in two ways. Type {lead}{last} or {lead}{decimal_mark}{last}.")
    return f"{before}{lead}{last}{after}" if group_mark == foreign else text
