"""Decision rules, which turn scores into classes."""
