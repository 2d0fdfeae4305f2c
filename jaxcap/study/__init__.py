"""GdisCap's user study (§5): stored captions → key → page, and answer files → accuracies."""
