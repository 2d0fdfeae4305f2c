"""What is done with a trained model: captioning, in bulk too, and evaluation."""
