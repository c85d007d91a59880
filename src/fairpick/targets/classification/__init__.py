"""Refitting a classifier under its decision rule and its group targets."""
