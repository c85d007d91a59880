"""Table formats and the spellings of values, behind `reading` and `writing`."""
