"""A generator of CLEVR-style image pairs, with captions that say what changed."""
