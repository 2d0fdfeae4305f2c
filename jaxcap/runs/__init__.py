"""Run folders, and what is done with a trained run: captioning and evaluation."""
