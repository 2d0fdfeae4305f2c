"""`jaxcap caption`."""

import argparse
import dataclasses
import json
import re
from pathlib import Path

from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument(
        "images",
        nargs="+",
        metavar="IMAGE",
        help="a before and an after image for a change model, or any number of photos; "
        "overrides such as decode.method=beam may stand among them",
    )
    parser.add_argument("--json", action="store_true", help="print a list of JSON objects")


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.runs.run import load_run

    overrides = [word for word in arguments.images if _is_override(word)]
    images = [word for word in arguments.images if word not in overrides]
    captions = load_run(arguments.run, overrides).caption(*images)
    if arguments.json:
        print(json.dumps([dataclasses.asdict(caption) for caption in captions], indent=2))
    elif len(captions) == 1:
        print(captions[0].caption)
    else:
        for caption in captions:
            print(f"{caption.images[0]}\t{caption.caption}")


def _is_override(word: str) -> bool:
    return bool(re.match(r"(seed|\w+(\.\w+)+)=", word)) and not Path(word).exists()
