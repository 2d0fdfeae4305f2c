"""Models that say what changed between two views of a scene."""
