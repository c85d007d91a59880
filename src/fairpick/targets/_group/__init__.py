"""Post-processing that meets a group target."""
