"""Everything that opens files of an earlier format."""
