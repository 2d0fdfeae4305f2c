"""How a view is lit and its surfaces are finished, and the variety that can be drawn of both.

The ranges are wide on purpose: a model that has seen them all relies less on this renderer.
"""

from dataclasses import replace
from random import Random

from jaxcap.scenes.cameras import jitter
from jaxcap.scenes.scene import Look, View

# The lowest and the highest value at a variety of 1. Both views of a pair share these...
_OF_A_PAIR = {
    "sun": (0.07, 0.22),
    "ambient": (0.06, 0.17),
    "penumbra": (0.04, 0.16),
    "floor": (0.8, 1.2),
    "paleness": (-0.01, 0.05),
    "ceiling_shade": (0.7, 0.95),
    "glint_height": (14.0, 60.0),
    "glint_width": (0.06, 0.18),
    "sheen": (0.15, 1.1),
    "ripple": (0.0, 0.12),
    "blur": (1.0, 1.8),
}
# ...and each has its own of these.
_OF_A_VIEW = {
    "key": (0.75, 1.25),
    "fill": (0.6, 1.4),
    "back": (0.6, 1.4),
    "red": (0.96, 1.04),
    "green": (0.96, 1.04),
    "blue": (0.96, 1.04),
}
_LAMP_JITTER = 0.5


def vary(random: Random, views: tuple[View, View], variety: float) -> tuple[View, View]:
    """The views of a pair, each with a look that is up to `variety` of the way to the limits."""

    def draw(ranges: dict[str, tuple[float, float]]) -> dict[str, float]:
        return {
            name: (1 - variety) * getattr(Look(), name) + variety * random.uniform(*limits)
            for name, limits in ranges.items()
        }

    shared = draw(_OF_A_PAIR)
    before, after = (
        replace(
            view,
            lamps=tuple(jitter(random, lamp, variety * _LAMP_JITTER) for lamp in view.lamps),
            look=Look(**shared, **draw(_OF_A_VIEW)),
        )
        for view in views
    )
    return before, after
