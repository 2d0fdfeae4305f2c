"""One photo among similar ones, with what an image model attended to: GdisCap's Figure 4."""

from jaxcap.report.gallery import Illustration, Picture
from jaxcap.report.heat import ATTENTION_COLOURS, SIMILARITY_COLOURS, Regions
from jaxcap.report.sheet import (
    GAP,
    INNER_WIDTH,
    LINE,
    MARGIN,
    Box,
    Sheet,
    columns,
    shortened,
    text_width,
)
from jaxcap.report.style import FAINT_INK, SMALL_FONT_SIZE, VERMILION
from jaxcap.report.word_weights import draw_word_weights
from jaxcap.text.tokenizer import words_of

_FEWEST_COLUMNS = 4
_WORDS_IN_A_ROW = 9
_MOST_WORDS = 36
_LONGEST_BAR = 2.4


def draw_group(sheet: Sheet, top: float, shown: Illustration) -> float:
    """Returns the bottom of what it drew."""
    target = Regions.of(shown.pictures[0], shown.arrays)
    top = _draw_photos(sheet, top, shown) + GAP
    # Alone, a photo has nothing to differ from, and A is flat.
    if "distinctive" in shown.arrays and len(shown.pictures) > 1:
        top = _draw_group_attention(sheet, top, shown, target) + GAP
    if "regions" in shown.arrays:
        top = _draw_word_maps(sheet, top, shown, target) + GAP
    if "vectors" in shown.arrays:
        top = draw_word_weights(sheet, top, shown) + GAP
    return top - GAP


def _slots(shown: Illustration, top: float, images: list[Regions]) -> list[Box]:
    count = max(len(shown.pictures), _FEWEST_COLUMNS)
    width = columns(count, top)[0].width
    return columns(count, top, max(image.height_at(width) for image in images))


def _draw_photos(sheet: Sheet, top: float, shown: Illustration) -> float:
    images = [Regions.of(picture) for picture in shown.pictures]
    if len(images) == 1:
        slot = _slots(shown, top, images)[0]
        images[0].draw_plain(sheet, slot)
        beside = Box(slot.right + 2 * GAP, top, INNER_WIDTH - slot.width - 2 * GAP, slot.height)
        sheet.paragraph(beside, shown.caption)
        return slot.bottom

    bottoms = []
    slots = _slots(shown, top + LINE + 0.02, images)
    for place, (picture, slot) in enumerate(zip(shown.pictures, slots, strict=False)):
        title = f"Similar photo {place}" if place else "Target"
        sheet.text(slot.centre[0], top + LINE / 2, title, ha="center")
        frame = images[place].draw_plain(sheet, slot)
        if not place:
            sheet.rectangle(frame, fill=False, edgecolor=VERMILION, linewidth=1.8)
        below = Box(slot.left, slot.bottom + 0.04, slot.width, 8 * LINE)
        bottoms.append(_draw_caption(sheet, below, picture))
    return _draw_key(sheet, max(bottoms) + 0.03, shown)


def _draw_key(sheet: Sheet, top: float, shown: Illustration) -> float:
    if shown.references:
        note = "Distinctive words, in bold, are in one photo's references only. The target's: "
        note += ", ".join(shown.pictures[0].distinctive) or "none"
    else:
        note = "Words in bold are in one photo's caption only"
    box = Box(MARGIN, top, INNER_WIDTH, 3 * LINE)
    return sheet.paragraph(box, f"{note}.", size=SMALL_FONT_SIZE, color=FAINT_INK)


def _draw_caption(sheet: Sheet, box: Box, picture: Picture) -> float:
    def is_distinctive(word: str) -> bool:
        return not set(words_of(word)).isdisjoint(picture.distinctive)

    return sheet.paragraph(box, picture.caption, is_distinctive, size=SMALL_FONT_SIZE)


def _draw_group_attention(sheet: Sheet, top: float, shown: Illustration, target: Regions) -> float:
    """A under the target, and under each similar photo the target's similarity to it."""
    first, *others = _slots(shown, top + LINE + 0.02, [target])[: len(shown.pictures)]
    bars = first.bottom + 0.02
    attention = shown.arrays["distinctive"]
    limits = target.limits(attention)
    sheet.text(first.centre[0], top + LINE / 2, "Attention A", ha="center")
    target.draw(sheet, first, attention, ATTENTION_COLOURS, *limits)
    sheet.colour_bar(first._replace(top=bars, height=LINE), ATTENTION_COLOURS, *limits)

    if "similarity" in shown.arrays:
        similarity = shown.arrays["similarity"][1 : len(shown.pictures)]
        others, limits = others[: len(similarity)], target.limits(similarity)
        for place, (values, slot) in enumerate(zip(similarity, others, strict=True), start=1):
            sheet.text(slot.centre[0], top + LINE / 2, f"Similarity R to {place}", ha="center")
            target.draw(sheet, slot, values, SIMILARITY_COLOURS, *limits)
        span = others[-1].right - others[0].left
        bar = Box(others[0].left, bars, span, LINE).fitted(_LONGEST_BAR / LINE)
        sheet.colour_bar(bar, SIMILARITY_COLOURS, *limits)
    return bars + LINE


def _draw_word_maps(sheet: Sheet, top: float, shown: Illustration, target: Regions) -> float:
    words = shown.words[:_MOST_WORDS]
    gap = GAP / 2
    height = target.height_at(columns(_WORDS_IN_A_ROW, top, gap=gap)[0].width)
    for start in range(0, len(words), _WORDS_IN_A_ROW):
        slots = columns(_WORDS_IN_A_ROW, top + LINE + 0.02, height, gap)
        maps = shown.arrays["regions"][start:]
        for word, values, slot in zip(words[start:], maps, slots, strict=False):
            sheet.text(slot.centre[0], top + LINE / 2, shortened(word, slot.width), ha="center")
            target.draw(sheet, slot, values, ATTENTION_COLOURS, 0, target.limits(values)[1])
        top = slots[0].bottom + 0.03
    which = "each word" if words == shown.words else f"the first {len(words)} words"
    note = f"The decoder's attention for {which}, as a share of that word's peak"
    sheet.text(MARGIN, top + LINE / 2, note, size=SMALL_FONT_SIZE, color=FAINT_INK)
    left = MARGIN + text_width(note, SMALL_FONT_SIZE) + 2 * GAP
    return sheet.colour_bar(Box(left, top, _LONGEST_BAR / 2, LINE), ATTENTION_COLOURS, 0, 1)
