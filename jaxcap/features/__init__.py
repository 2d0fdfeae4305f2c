"""From image files to grids of backbone features."""
