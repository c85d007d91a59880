"""Recognising an earlier file of predictions, which ``predict`` may replace."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl

from fairpick.data.names import make_room
from fairpick.data.outputs import Output, StrPath, UnsavedWorkError
from fairpick.data.reading import scan_table
from fairpick.data.written import written_cells
from fairpick.errors import FairpickError

PREDICTION = "prediction"
_FEW_ROWS = 20  # in fewer, a column may be empty by chance


def predictions_output(out: StrPath, source: StrPath, encoding: str | None = None) -> Output:
    """The predictions for ``source``. They replace only a table that has nothing but predictions for such rows."""
    return Output(out, "a file of predictions", partial(_is_predictions, source=source, encoding=encoding))


class _Profile:
    """A table's height, and for each column its filled cells and a checksum that ignores their order."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self.height = 0
        self.filled: Counter[str] = Counter()
        self.checksum: Counter[str] = Counter()
        for frame in frames:
            self.height += frame.height
            self.filled.update({column.name: column.count() for column in frame})
            texts = (
                column.cast(pl.String) for column in frame if column.dtype == pl.String or column.dtype.is_integer()
            )
            self.checksum.update({text.name: int((text.hash() // 2**32).sum()) for text in texts})


def _is_predictions(path: Path, source: StrPath, encoding: str | None) -> bool:
    old = _Profile(written_cells(path))
    if old.filled.get(PREDICTION) != old.height:
        return False
    cells = (chunk.cells for chunk in scan_table(source, typed=(), encoding=encoding))
    *columns, last = old.filled
    try:
        new = _Profile(frame.rename(make_room(frame.columns, [PREDICTION])) for frame in cells)
    except FairpickError:  # predicting fails on it too, with the true cause, and writes nothing
        return last == PREDICTION
    if extra := [name for name in old.filled if name not in (PREDICTION, *new.filled)]:
        raise UnsavedWorkError(f"has a column {extra[0]!r} that {source} lacks, and that would be lost.")
    both = old.checksum.keys() & new.checksum.keys()
    same_rows = old.height == new.height and 2 * sum(old.checksum[c] == new.checksum[c] for c in both) >= len(both)
    for name in columns if last == PREDICTION else ():
        if old.filled[name] > new.filled[name] and (same_rows or (not new.filled[name] and new.height >= _FEW_ROWS)):
            raise UnsavedWorkError(f"has values in {name!r} that {source} lacks, and that would be lost.")
    return last == PREDICTION and 2 * len(columns) > len(new.filled)
