"""What each training step sees: which examples, in which groups, with which captions."""
