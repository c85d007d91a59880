"""The largest tables that fairpick reads. Each limit lies well above real use."""

from pathlib import Path

from fairpick.errors import FairpickError

MAX_ROWS = 100_000_000  # a judgement: each row takes tens of bytes of memory, even of a pool on disk
MAX_COLUMNS = 10_000  # a judgement: wider data come as a sparse matrix or an embedding
MAX_CELL_CHARACTERS = 100_000  # three times what Excel holds, and below the csv module's own limit
MAX_LINE_CHARACTERS = 10_000_000  # a thousand for each of the most columns
MAX_UNPACKED_BYTES = 32 * 10**9  # some 300 for each of the most rows
# A workbook cannot be read in parts, so it must fit in memory.
MAX_WORKBOOK_BYTES = 2 * 10**9
MAX_WORKBOOK_CELLS = 100_000_000  # a full sheet of about 100 columns


def check_limit(where: Path | str, amount: int, limit: int, what: str, remedy: str) -> None:
    """Refuse input whose `amount` of `what` is past `limit`."""
    if amount > limit:
        raise FairpickError(f"{where} has more than {limit:,} {what}, which is the limit. {remedy}")


def check_shape(path: Path, rows: int, columns: int) -> None:
    """Refuse a table with too many rows or columns."""
    check_limit(path, rows, MAX_ROWS, "rows", "Use a random sample of them, or split the file.")
    check_limit(path, columns, MAX_COLUMNS, "columns", "Remove the columns that are not needed.")


def check_cell(where: str, characters: int) -> None:
    """Refuse a cell that is too long."""
    check_limit(where, characters, MAX_CELL_CHARACTERS, "characters in a cell", "Shorten the cell.")
