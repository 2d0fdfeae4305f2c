"""Models that describe one photo, alone or by contrast with similar ones."""
