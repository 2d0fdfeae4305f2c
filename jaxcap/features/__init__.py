"""From image files, or from features that were extracted elsewhere, to grids of features."""
