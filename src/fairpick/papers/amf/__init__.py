"""The paper "Active Approximately Metric-Fair Learning" (Cao and Lan)."""
