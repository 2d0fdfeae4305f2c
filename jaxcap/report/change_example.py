"""One pair of images with what a change model attended to: VACC's Figure 4."""

from jaxcap.report.gallery import Illustration
from jaxcap.report.heat import ATTENTION_COLOURS, Regions
from jaxcap.report.sheet import GAP, LINE, Box, Sheet, columns
from jaxcap.report.word_weights import draw_word_weights

_TIMES = ("before", "after")


def draw_change(sheet: Sheet, top: float, shown: Illustration) -> float:
    """Returns the bottom of what it drew."""
    images = [Regions.of(picture) for picture in shown.pictures]
    height = max(image.height_at(columns(4, top)[0].width) for image in images)
    slots = columns(4, top + LINE + 0.02, height)
    for time, image, slot in zip(_TIMES, images, slots, strict=False):
        sheet.text(slot.centre[0], top + LINE / 2, time.capitalize(), ha="center")
        image.draw_plain(sheet, slot)
    bottom = slots[0].bottom + GAP

    if "before" in shown.arrays:
        # One scale for both, since an added object should light up in only one of them.
        low = min(0.0, *(float(shown.arrays[time].min()) for time in _TIMES))
        high = max(float(shown.arrays[time].max()) for time in _TIMES)
        for time, image, slot in zip(_TIMES, images, slots[2:], strict=True):
            sheet.text(slot.centre[0], top + LINE / 2, f"Attention, {time}", ha="center")
            image.draw(sheet, slot, shown.arrays[time], ATTENTION_COLOURS, low, high)
        bar = Box(slots[2].left, slots[2].bottom + 0.02, slots[3].right - slots[2].left, LINE)
        bottom = sheet.colour_bar(bar, ATTENTION_COLOURS, low, high) + 0.02
    return draw_word_weights(sheet, bottom, shown)
