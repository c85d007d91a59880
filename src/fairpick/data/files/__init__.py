"""The parts behind `reading` and `writing`: one module a file format, and one a way of spelling values."""
