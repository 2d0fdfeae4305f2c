"""`jaxcap study`: write the user study's page, or score its answers."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path
from jaxcap.cli.options import add_overwrite
from jaxcap.cli.tables import format_table

_WRITING_DEFAULTS: dict[str, Any] = {
    "questions": 50,
    "seed": 0,
    "split": "test",
    "data": None,
    "groups": None,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [NAME=]RUN... --out DIR [options]\n       %(prog)s ANSWERS... --key FILE [--json]"
    )
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="to write: runs, or folders of `jaxcap evaluate --out`, each as FOLDER or "
        "NAME=FOLDER; to score: answer files, or folders of them",
    )
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--out", metavar="DIR", help="write study.html and key.json into this folder")
    job.add_argument("--key", metavar="FILE", help="score answers against this key.json")

    writing = parser.add_argument_group("writing")
    writing.add_argument("--questions", type=int, metavar="N", help="default: 50, as in the paper")
    writing.add_argument("--seed", type=int, metavar="N", help="default: 0")
    writing.add_argument("--split", choices=("train", "val", "test"), help="default: test")
    writing.add_argument(
        "--data", metavar="PATH", help="the dataset, or a run on it (default: the first run's)"
    )
    writing.add_argument(
        "--groups", metavar="FILE", help="{id: [similar ids]} (default: the folders' own)"
    )
    add_overwrite(writing)
    scoring = parser.add_argument_group("scoring")
    scoring.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    given = {
        name: value for name in _WRITING_DEFAULTS if (value := getattr(arguments, name)) is not None
    }
    if arguments.key is None:
        _write(arguments, _WRITING_DEFAULTS | given)
    elif given or arguments.overwrite:
        flag = next(iter(given), "overwrite")
        raise InputError(f"--{flag} is for writing a study. Drop it to score one.")
    else:
        _score(arguments)


def _write(arguments: argparse.Namespace, options: Mapping[str, Any]) -> None:
    from jaxcap.study.writing import write_study

    if arguments.json:
        raise InputError("--json is for scoring a study. Drop it to write one.")
    for name, least in (("questions", 1), ("seed", 0)):
        if options[name] < least:
            raise InputError(f"--{name} must be at least {least}, not {options[name]}.")
    out = as_path(arguments.out)
    print(write_study(arguments.paths, out, overwrite=arguments.overwrite, **options))


def _score(arguments: argparse.Namespace) -> None:
    from jaxcap.study.key import read_key
    from jaxcap.study.scoring import answer_files, collect_answers, score_study

    key = read_key(key_file := as_path(arguments.key))
    files = list(answer_files([as_path(path) for path in arguments.paths], key_file))
    results = score_study(key, collect_answers(files, key))
    print(json.dumps(results, indent=2) if arguments.json else _format(results))


def _format(results: Mapping[str, Any]) -> str:
    counts = ("hits", "answers", "participants")
    rows = [["model", "accuracy", *counts]]
    for name, own in results["models"].items():
        accuracy = "-" if own["accuracy"] is None else f"{own['accuracy']:.1f}"
        rows.append([name, accuracy, *(str(own[count]) for count in counts)])
    rows.append(["(chance)", f"{results['chance']:.1f}", "", "", ""])
    tests = [
        [f"{pair['first']} against {pair['second']}", f"{pair['z']:+.2f}", f"{pair['p']:.2g}"]
        for pair in results["comparisons"]
    ]
    tables = [rows, [["two-sample z-test", "z", "p"], *tests]] if tests else [rows]
    return "\n\n".join(map(format_table, tables))
