"""Taking what gives the group away out of a column of text, before anything reads it."""

import re
from dataclasses import dataclass

import polars as pl

from fairpick.data.cells import as_keys


@dataclass(frozen=True)
class Redaction:
    """Removes ``words``, and writes ``stand_in`` for every value whose key is among ``levels``."""

    words: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    stand_in: str | None = None

    def apply(self, column: pl.Series) -> pl.Series:
        text = column.cast(pl.String)
        if self.words:
            # Chinese has no spaces between words, so each character counts as one.
            parts = (re.escape(word) if len(word) == 1 else rf"\b{re.escape(word)}\b" for word in self.words)
            text = text.str.replace_all(rf"(?i)(?:{'|'.join(parts)})\s*", "")
        return text.set(as_keys(text).is_in(self.levels), self.stand_in) if self.levels else text
