"""Every guess about a table's columns. `plan.plan_columns` makes them once, and the encoder stores the result."""
