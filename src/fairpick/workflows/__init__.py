"""Whole jobs that end in files."""
