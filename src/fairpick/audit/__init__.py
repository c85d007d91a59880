"""Figures that hold for new rows: a random draw from the reserve, 95% intervals, and a verdict on the target."""
