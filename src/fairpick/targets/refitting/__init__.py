"""What refitting a classifier and refitting a regressor to a group target have in common."""
