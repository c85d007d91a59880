"""From weighted draws to an estimate and its interval."""
