"""Refitting a regressor under its targets."""
