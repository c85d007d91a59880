"""Questions about the true labels. Each is a weighted sum of the labels, with weights that are known without them."""
