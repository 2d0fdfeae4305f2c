"""The page's tables, as values that the template only has to lay out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jaxcap.metrics import LOWER_IS_BETTER, METRICS
from jaxcap.report.labels import label
from jaxcap.report.paths import told_apart, without_folders
from jaxcap.report.record import Record

_BY_CHANGE = ("bleu_4", "cider", "change_type_accuracy", "change_object_accuracy")


class Cell(NamedTuple):
    value: str
    interval: str


class Row(NamedTuple):
    record: Record
    name: str  # A split or a type of change.
    examples: int
    cells: list[Cell]


class Table(NamedTuple):
    headers: list[str]
    rows: list[Row]


def score_table(records: Sequence[Record]) -> Table:
    splits = dict.fromkeys(split for record in records for split in record.scores)
    entries = [
        (r, split, r.scores[split]) for split in splits for r in records if split in r.scores
    ]
    given = dict.fromkeys(name for _, _, scores in entries for name in scores["total"])
    return _table(entries, [name for name in dict.fromkeys([*METRICS, *given]) if name in given])


def change_table(records: Sequence[Record]) -> Table:
    """Scores by type of change, on each run's foremost split."""
    subsets = [(r, next(iter(r.scores.values())).get("subsets", {})) for r in records if r.scores]
    kinds = dict.fromkeys(kind for _, own in subsets for kind in own)
    entries = [
        (record, kind, own[kind]) for kind in kinds for record, own in subsets if kind in own
    ]
    given = {name for _, _, scores in entries for name in scores["total"]}
    return _table(entries, [name for name in _BY_CHANGE if name in given])


def settings(records: Sequence[Record]) -> dict[str, list[str]]:
    """Each config key with its value in each run."""
    keys = sorted(
        dict.fromkeys(key for record in records for key in record.config),
        key=lambda key: key.partition(".")[0],
    )
    values = {key: [_setting(record.config, key) for record in records] for key in keys}
    return {key: told_apart(list(map(without_folders, own)), own) for key, own in values.items()}


def leaks(records: Sequence[Record]) -> Iterator[tuple[Record, str, int]]:
    """Each run and split that shares images with training, and how many."""
    for record in records:
        for split, scores in record.scores.items():
            if count := scores.get("shared_images"):
                yield record, split, count


def notes(record: Record) -> Iterator[str]:
    """What a reader must know of a run, and why the page shows less of it than of others."""
    trained = record.folder.steps_done
    scored = next((scores.get("step") for scores in record.scores.values()), None)
    if scored is not None:
        yield f"Scored at step {scored:,}, of {trained:,} trained."
    elif trained < record.config.get("train.steps", 0):
        yield (
            f"No scores: its checkpoints end at step {trained:,} of "
            f"{record.config['train.steps']:,}."
        )
    elif any(tag.startswith("val/") for tag in record.curves):
        yield "No scores: it stopped before the final scoring. Run its training command again."
    else:
        yield (
            f"Trained for {trained:,} steps, and not scored. Scores and examples need a val or "
            "test split with captions."
        )
    if record.gallery and scored not in (None, record.gallery.step):
        yield f"Its examples are from step {record.gallery.step:,}."
    if not record.gallery and any(record.predictions(split) for split in record.scores):
        yield "It stored no examples. Run its training command again to add them."


def _table(entries: Sequence[tuple[Record, str, Mapping[str, Any]]], names: list[str]) -> Table:
    headers = [label(name) + (" ↓" if name in LOWER_IS_BETTER else "") for name in names]
    rows = [
        Row(record, part, scores["examples"], [_cell(scores, name) for name in names])
        for record, part, scores in entries
    ]
    return Table(headers, rows)


def _cell(scores: Mapping[str, Any], name: str) -> Cell:
    if name not in scores["total"]:
        return Cell("", "")
    digits = 2 if name == "cider_rank" else 1
    ends = scores.get("intervals", {}).get(name, ())
    return Cell(f"{scores['total'][name]:.{digits}f}", "–".join(f"{x:.{digits}f}" for x in ends))


def _setting(config: Mapping[str, Any], key: str) -> str:
    value = config.get(key, "")
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
