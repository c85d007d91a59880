"""The public name for writing tables."""

from fairpick.io.writing import write_table

__all__ = ["write_table"]
