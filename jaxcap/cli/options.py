"""Arguments that several commands share."""

import argparse


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME_OR_FILE",
        help="a shipped config such as quickstart, or a YAML file",
    )
    add_overrides(parser, example="data.path=my_data train.steps=500")


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", required=True, help="a folder that `jaxcap train` wrote")


def add_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="section.key=value", help=f"for example {example}"
    )
