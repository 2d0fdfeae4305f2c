"""Each image's features: made by a backbone or imported, stored once, and joined to examples."""
