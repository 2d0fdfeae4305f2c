"""The prepared dataset, and the batches that are drawn from it."""
