"""The kinds of change, CLEVR's attributes, and the words that captions use for them."""

CHANGE_TYPES = ("color", "material", "add", "drop", "move", "distractor")

COLORS = ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")

# Attribute → value → its words. Attributes are in the order that English puts them.
SYNONYMS: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"small": ("small", "tiny"), "large": ("large", "big")},
    "color": {color: (color,) for color in COLORS},
    "material": {"rubber": ("rubber", "matte"), "metal": ("metal", "shiny")},
    "shape": {
        "cube": ("cube", "block", "box"),
        "sphere": ("sphere", "ball"),
        "cylinder": ("cylinder",),
    },
}
