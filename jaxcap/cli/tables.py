"""Aligned plain-text tables of scores."""

from collections.abc import Mapping, Sequence


def format_scores(scores: Mapping[str, float]) -> str:
    """One line for each metric, with its score."""
    return format_table([[name, f"{value:.2f}"] for name, value in scores.items()])


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of equal length, with the first column set to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
