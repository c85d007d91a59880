"""A finished scorecard as people and other programs read it: points, reasons, sheets and SQL."""
