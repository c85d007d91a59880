"""Files in and out: table formats, the spellings of values, and safe writing."""
