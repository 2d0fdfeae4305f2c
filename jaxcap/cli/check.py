"""`jaxcap check`, which succeeds whenever it can read the data, whatever it finds there."""

import argparse
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxcap.cli import options
from jaxcap.cli.tables import format_table

if TYPE_CHECKING:
    from jaxcap.checking import Findings

_SHOWN_OF_A_KIND = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a dataset's folder, annotation file or table")
    parser.add_argument(
        "--config",
        metavar="NAME_OR_FILE",
        help="the config whose vocabulary and features to assume, instead of the defaults",
    )
    parser.add_argument(
        "--quick", action="store_true", help="look for the images without opening them"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every problem")
    options.add_trust_code(parser)
    options.add_overrides(parser, example="data.columns.caption=Description data.min_word_count=5")


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.checking import check_dataset, load_settings

    data, features = load_settings(
        arguments.config, arguments.overrides, trust_code=arguments.trust_code
    )
    findings = check_dataset(arguments.path, data, features, decode=not arguments.quick)
    if arguments.json:
        print(json.dumps(findings.to_json(), indent=1))
    else:
        text = "\n".join([*_describe(findings), "", *_list_problems(findings)])
        # It may quote lone surrogates, which a terminal that passes file names through refuses.
        print(text.encode(errors="backslashreplace").decode())


def _describe(findings: "Findings") -> Iterator[str]:
    kind = "pairs" if findings.images_per_example == 2 else "single images"
    yield f"Layout: {findings.format}, {kind}\n"
    rows = [[s, f"{n['examples']:,}", f"{n['captions']:,}"] for s, n in findings.splits.items()]
    yield format_table([["split", "examples", "captions"], *rows]) + "\n"
    if findings.drawn_split:
        yield findings.drawn_split + "\n"
    missing = findings.missing_images
    state = "replaced by features.path" if missing is None else f"{missing:,} missing"
    yield f"Images: {findings.images:,}, {state}"
    if lengths := findings.caption_lengths:
        yield (
            f"Caption lengths: {lengths.shortest} to {lengths.longest} words, median "
            f"{lengths.median:g}, mean {lengths.mean:.1f}; {lengths.share_cut:.1%} are cut at "
            f"data.max_caption_length={lengths.max_caption_length}"
        )
    if vocabulary := findings.vocabulary:
        shares = ", ".join(f"{x:.1%} of {split}" for split, x in vocabulary.share_outside.items())
        yield (
            f"Vocabulary: {vocabulary.words:,} words at "
            f"data.min_word_count={vocabulary.min_word_count}; outside it: {shares}"
        )
    disk = findings.disk
    yield (
        f"Disk: about {_size(disk.bytes_needed)} of the {_size(disk.bytes_free)} free in "
        f"{disk.cache}, assuming features of {disk.assumed_features}"
    )


def _list_problems(findings: "Findings") -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for problem in findings.problems:
        level = "Error" if problem.level == "error" else "Warning"
        groups.setdefault(f"{level}: {problem.kind}", []).append(problem.message)
    if not groups:
        yield "No problems found."
    for title, messages in groups.items():
        yield title
        yield from (f"  {message}" for message in messages[:_SHOWN_OF_A_KIND])
        if len(messages) > _SHOWN_OF_A_KIND:
            yield f"  ... and {len(messages) - _SHOWN_OF_A_KIND:,} more, which --json lists."


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
