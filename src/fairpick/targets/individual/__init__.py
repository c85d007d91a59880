"""Distillation that meets individual fairness."""
