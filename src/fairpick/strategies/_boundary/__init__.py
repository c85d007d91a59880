"""The parts of ``auto`` for classes."""
