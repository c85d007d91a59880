"""Leasing a project's rows to a team at the labelling page."""
