"""The public names for reading tables."""

from fairpick.io.reading import read_table, scan_table

__all__ = ["read_table", "scan_table"]
