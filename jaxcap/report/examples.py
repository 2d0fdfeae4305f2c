"""Examples of either kind, one below the other."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from jaxcap.report.change_example import draw_change
from jaxcap.report.gallery import Illustration
from jaxcap.report.group_example import draw_group
from jaxcap.report.sheet import INNER_WIDTH, MARGIN, Box, Sheet
from jaxcap.report.style import RULE, styled

_BETWEEN = 0.24


@styled()
def draw_examples(illustrations: Sequence[Illustration]) -> Figure:
    sheet, top = Sheet(), MARGIN
    for number, shown in enumerate(illustrations):
        if number:
            sheet.rectangle(Box(MARGIN, top - _BETWEEN / 2, INNER_WIDTH, 0.008), facecolor=RULE)
        top = (draw_change if shown.is_pair else draw_group)(sheet, top, shown) + _BETWEEN
    return sheet.finish(top - _BETWEEN)
