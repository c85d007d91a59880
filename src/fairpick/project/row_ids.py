"""Row ids, such as ``kqxbtr-1234z``: the project's tag, the row's position, and a check letter.

No spreadsheet takes one for a number or a date, and a sheet from another project or a mistyped id is found out.
"""

import re
import secrets
from dataclasses import dataclass

from fairpick.errors import FairpickError

# No vowels, so no words and no months. Nineteen is prime: any one wrong digit, or two swapped, changes the letter.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_TAG_LENGTH = 6  # two projects share a tag once in 47 million times
_SHAPE = re.compile(rf"([a-z]{{{_TAG_LENGTH}}})-([0-9]{{1,12}})([a-z])")


def new_tag() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(_TAG_LENGTH))


@dataclass(frozen=True)
class RowIds:
    tag: str
    n_rows: int

    def of(self, row: int) -> str:
        return f"{self.tag}-{row}{_LETTERS[row % len(_LETTERS)]}"

    def fits(self, text: str) -> bool:
        """Whether ``text`` has the shape of a row id, of any project."""
        return _SHAPE.fullmatch(text.strip().lower()) is not None

    def is_foreign(self, text: str) -> bool:
        return self.fits(text) and not text.strip().lower().startswith(self.tag)

    def row(self, text: str) -> int:
        """The position that an id stands for."""
        found = _SHAPE.fullmatch(text.strip().lower())
        if self.is_foreign(text):
            raise FairpickError(
                f"The row id {text!r} is from another project: the ids of this one start with {self.tag!r}."
            )
        if not found or int(found[2]) >= self.n_rows or self.of(int(found[2])) != found[0]:
            raise FairpickError(
                f"{text[:60]!r} is not a row id of this project. Copy it from the sheet's row_id column; "
                f"it looks like {self.of(self.n_rows // 2)!r}."
            )
        return int(found[2])
