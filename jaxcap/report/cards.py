"""The page's examples: each with its references, every run's caption, and the stored attention."""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxcap.report.embedding import Embedded, embed
from jaxcap.report.examples import draw_examples
from jaxcap.report.gallery import Illustration, Outcome
from jaxcap.report.record import Record


class Said(NamedTuple):
    record: Record
    caption: str
    cider: float | None  # Unknown for a run that stored no examples.


class Card(NamedTuple):
    split: str
    example: Illustration
    outcome: Outcome
    captions: list[Said]
    figures: list[tuple[Record, Embedded]]
    worst_of: list[Record]


def example_cards(records: Sequence[Record]) -> Iterator[Card]:
    """Runs on the same annotations and split share a card for each example that one has stored."""
    stored = collections.defaultdict(list)
    for record in records:
        if gallery := record.gallery:
            for shown in gallery.illustrations:
                key = (record.annotations, gallery.split, shown.id)
                stored[key].append((record, shown, gallery.outcomes[shown.id]))

    for (annotations, split, id_), own in stored.items():
        said = (
            _said(record, split, id_) for record in records if record.annotations == annotations
        )
        yield Card(
            split,
            *own[0][1:],
            captions=[one for one in said if one],
            figures=[(record, embed(draw_examples([shown]))) for record, shown, _ in own],
            worst_of=[record for record, shown, _ in own if shown.is_worst],
        )


def _said(record: Record, split: str, id_: str) -> Said | None:
    if record.gallery and (outcome := record.gallery.outcomes.get(id_)):
        return Said(record, outcome.caption, outcome.cider)
    caption = record.predictions(split).get(id_)
    return None if caption is None else Said(record, caption, None)
