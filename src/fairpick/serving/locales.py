"""What a person's language settles about a typed number, before the task's parser reads it."""

import re


def without_grouping(text: str, decimal_mark: str, group_mark: str | None) -> str:
    """``text`` without the person's own thousands mark in 12,500."""
    if group_mark in (None, decimal_mark):
        return text
    return re.sub(rf"^(\D*[1-9]\d{{0,2}})[{group_mark}](\d{{3}}\D*)$", r"\1\2", text)
