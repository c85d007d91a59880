"""A deployed model on new rows: drift from its pool, and the audit's figures and verdicts."""
