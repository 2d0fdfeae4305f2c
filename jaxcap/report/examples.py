"""Examples with what the model attended to, one below the other.

A function that draws from `top` down returns the bottom of what it drew.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from jaxcap.report.gallery import Illustration, Picture
from jaxcap.report.sheet import (
    ATTENTION_COLOURS,
    GAP,
    INNER_WIDTH,
    LINE,
    MARGIN,
    SIMILARITY_COLOURS,
    Box,
    Regions,
    Sheet,
    columns,
    shortened,
    text_width,
)
from jaxcap.report.style import FAINT_INK, INK, RULE, SMALL_FONT_SIZE, VERMILION, styled
from jaxcap.text.tokenizer import words_of

_BETWEEN = 0.24

_TIMES = ("before", "after")

_FEWEST_COLUMNS = 4
_WORDS_IN_A_ROW = 9
_MOST_WORDS = 36
_LONGEST_BAR = 2.4

_SPEAKER_COLOURS, _CYCLE_COLOURS = "Blues", "Oranges"
_ROW = 0.165
_NARROWEST, _WIDEST = 0.4, 1.5
_MOST_NUMBERED_ROWS = 8
_KEY_WIDTH = 1.3


class _Row(NamedTuple):
    label: str
    weights: np.ndarray  # [words], from 0 to 1.
    colours: str


@styled()
def draw_examples(illustrations: Sequence[Illustration]) -> Figure:
    sheet, top = Sheet(), MARGIN
    for number, shown in enumerate(illustrations):
        if number:
            sheet.rectangle(Box(MARGIN, top - _BETWEEN / 2, INNER_WIDTH, 0.008), facecolor=RULE)
        top = (_draw_change if shown.is_pair else _draw_group)(sheet, top, shown) + _BETWEEN
    return sheet.finish(top - _BETWEEN)


def _draw_change(sheet: Sheet, top: float, shown: Illustration) -> float:
    """A pair of images: VACC's Figure 4."""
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
    return _draw_word_weights(sheet, bottom, shown)


def _draw_group(sheet: Sheet, top: float, shown: Illustration) -> float:
    """A photo among similar ones: GdisCap's Figure 4."""
    target = Regions.of(shown.pictures[0], shown.arrays)
    top = _draw_photos(sheet, top, shown) + GAP
    # Alone, a photo has nothing to differ from, and A is flat.
    if "distinctive" in shown.arrays and len(shown.pictures) > 1:
        top = _draw_group_attention(sheet, top, shown, target) + GAP
    if "regions" in shown.arrays:
        top = _draw_word_maps(sheet, top, shown, target) + GAP
    if "vectors" in shown.arrays:
        top = _draw_word_weights(sheet, top, shown) + GAP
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


def _draw_word_weights(sheet: Sheet, top: float, shown: Illustration) -> float:
    """The caption, with any rows of weights under its words: VACC's text attention."""
    vectors = shown.arrays.get("vectors", np.empty(0)).T
    rows = [_Row(*row, _SPEAKER_COLOURS) for row in zip(shown.vector_names, vectors, strict=True)]
    keys = {"Speaker's attention": _SPEAKER_COLOURS} if rows else {}
    if "cycle" in shown.arrays:
        rows.append(_Row("cycle module", shown.arrays["cycle"], _CYCLE_COLOURS))
        keys["Cycle module's word weight"] = _CYCLE_COLOURS
    if not rows:
        return sheet.paragraph(Box(MARGIN, top, INNER_WIDTH, 8 * LINE), shown.caption)

    labels = [shortened(row.label, _WIDEST, SMALL_FONT_SIZE) for row in rows]
    left = MARGIN + max(text_width(label, SMALL_FONT_SIZE) for label in labels) + GAP
    words = [shortened(word, _WIDEST) for word in shown.words]
    for band in _bands(words, left):
        for place, cell in band:
            sheet.text(cell.centre[0], top + _ROW / 2, words[place], ha="center")
        for label, row in zip(labels, rows, strict=True):
            top += _ROW + (0.04 if row.colours == _CYCLE_COLOURS else 0)
            sheet.text(left - GAP, top + _ROW / 2, label, ha="right", size=SMALL_FONT_SIZE)
            for place, cell in band:
                is_numbered = len(rows) <= _MOST_NUMBERED_ROWS
                _draw_cell(sheet, cell._replace(top=top), row, place, is_numbered)
        top += _ROW + GAP

    for name, colours in keys.items():
        sheet.text(left, top + LINE / 2, name, size=SMALL_FONT_SIZE, color=FAINT_INK)
        left += text_width(name, SMALL_FONT_SIZE) + GAP
        sheet.colour_bar(Box(left, top, _KEY_WIDTH - 4 * GAP, LINE), colours, 0, 1)
        left += _KEY_WIDTH
    return top + LINE


def _bands(words: list[str], left: float) -> Iterator[list[tuple[int, Box]]]:
    """Each word's place and column, in as many bands as the caption needs."""
    band: list[tuple[int, Box]] = []
    for place, word in enumerate(words):
        width = max(_NARROWEST, text_width(word) + 0.12)
        if band and band[-1][1].right + width > MARGIN + INNER_WIDTH:
            yield band
            band = []
        band.append((place, Box(band[-1][1].right if band else left, 0, width, _ROW)))
    yield band


def _draw_cell(sheet: Sheet, cell: Box, row: _Row, place: int, is_numbered: bool) -> None:
    weight = float(row.weights[place])
    sheet.rectangle(cell, facecolor=colormaps[row.colours](weight), edgecolor="white", linewidth=1)
    if is_numbered:
        colour = "white" if weight > 0.6 else INK
        sheet.text(*cell.centre, f"{weight:.2f}", ha="center", size=6, color=colour)
