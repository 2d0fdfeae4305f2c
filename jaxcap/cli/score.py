"""`jaxcap score`: score any model's captions, against references or by their photos."""

import argparse
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists, write_json
from jaxcap.base.outputs import Outputs
from jaxcap.cli import options
from jaxcap.cli.tables import format_scores, format_table
from jaxcap.images.listing import is_photo

if TYPE_CHECKING:
    from jaxcap.metrics import Scores

_INPUTS = ("predictions", "references", "groups", "changes", "document_frequencies", "baseline")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_file(flag: str, description: str, required: bool = False) -> None:
        parser.add_argument(flag, metavar="FILE", required=required, help=description)

    add_file("--predictions", "JSON in COCO's results format, or {id: caption}", required=True)
    add_file("--references", "JSON in COCO's caption format, or {id: [captions]}")
    parser.add_argument(
        "--images",
        metavar="FOLDER",
        help="the photos that the ids name, for --metrics self_retrieval,image_text_score",
    )
    add_judge(parser)
    add_file("--groups", "{id: [similar ids]}; adds the distinctiveness metrics")
    add_file(
        "--changes",
        "{id: type}, scenes.json or type_mapping.json; adds scores for each type of change",
    )
    add_file("--document-frequencies", "references to count CIDEr's document frequencies in")
    add_file("--baseline", "other predictions for the same ids, for a paired comparison")
    parser.add_argument(
        "--metrics",
        metavar="A,B",
        help="such as bleu_4,cider (default: all that the inputs and this machine allow, "
        "but those of --images)",
    )
    parser.add_argument("--intervals", action="store_true", help="add 95%% bootstrap intervals")
    add_file("--details", "write everything to this JSON file, each example's scores included")
    options.add_overwrite(parser)
    parser.add_argument("--json", action="store_true", help="print the totals as one JSON object")


def add_judge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge",
        metavar="NAME_OR_FOLDER",
        help="the SigLIP model of self_retrieval and image_text_score "
        "(default: google/siglip-base-patch16-224)",
    )


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.inference.scoring import score_with_photos

    outputs = _check_outputs(arguments)
    scores = score_with_photos(
        arguments.predictions,
        arguments.references,
        metrics=arguments.metrics,
        groups=arguments.groups,
        images=arguments.images,
        judge=arguments.judge,
        changes=arguments.changes,
        document_frequencies=arguments.document_frequencies,
        baseline=arguments.baseline,
        intervals=arguments.intervals,
        per_example=arguments.details is not None,
    )
    print(json.dumps(scores.total) if arguments.json else _format(scores))
    if arguments.details:
        with outputs.writing():
            write_json(as_path(arguments.details), scores.to_json())


def _check_outputs(arguments: argparse.Namespace) -> Outputs:
    details = as_path(arguments.details) if arguments.details is not None else None
    if arguments.json and not details and (arguments.intervals or arguments.baseline):
        raise InputError(
            "--json prints only the totals. Add --details FILE for intervals and comparisons."
        )
    if details and exists(details) and details.is_dir():
        raise InputError(f"--details {details} is a folder. Name a file.")
    inputs = [path for name in _INPUTS if (path := getattr(arguments, name))]
    if details and arguments.images and is_photo(details):
        raise InputError(f"--details {details} is named like a photo. Name a .json file.")
    files = [details] if details else []
    return Outputs("score", files, inputs=inputs, overwrite=arguments.overwrite)


def _format(scores: "Scores") -> str:
    sets = {"total": scores, **scores.subsets}
    if scores.intervals or scores.baseline:
        return "\n\n".join(_with_intervals(name, own) for name, own in sets.items())
    return _side_by_side(sets) if scores.subsets else format_scores(scores.total)


def _side_by_side(sets: Mapping[str, "Scores"]) -> str:
    rows = [["", *sets], ["examples", *(str(own.examples) for own in sets.values())]]
    for metric in sets["total"].total:
        values = (own.total.get(metric) for own in sets.values())
        rows.append([metric, *("-" if value is None else f"{value:.2f}" for value in values)])
    return format_table(rows)


def _with_intervals(name: str, scores: "Scores") -> str:
    rows = [[f"{name} ({scores.examples})", "score"]]
    if scores.intervals:
        rows[0] += ["95% interval"]
    if scores.baseline:
        rows[0] += ["baseline", "difference", "paired 95% interval"]
    for metric, value in scores.total.items():
        row = [metric, f"{value:.2f}"]
        if scores.intervals:
            row += ["{:.2f} to {:.2f}".format(*scores.intervals[metric])]
        if scores.baseline:
            other, (low, high) = scores.baseline[metric], scores.difference_intervals[metric]
            row += [f"{other:.2f}", f"{value - other:+.2f}", f"{low:+.2f} to {high:+.2f}"]
        rows.append(row)
    return format_table(rows)
