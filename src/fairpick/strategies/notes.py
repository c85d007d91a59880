"""Reading back what a strategy noted when it asked for a row."""

from collections.abc import Mapping
from typing import Any

from fairpick.data.history import Ledger
from fairpick.data.pool import Rows


def notes_on(ledger: Ledger, rows: Rows) -> list[Mapping[str, Any]]:
    """The note of each row's latest ask; empty for a row that has none, or was never asked for."""
    return [getattr(ledger.asks.get(row), "note", None) or {} for row in rows.tolist()]
