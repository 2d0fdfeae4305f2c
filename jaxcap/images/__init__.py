"""Finding image files, and reading them as the pixels that a viewer shows."""
