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


def add_distinctiveness(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--distinctiveness",
        metavar="0..1",
        help="for photos: from safe captions at 0 to distinctive ones at 1 (default: the run's)",
    )


def distinctiveness(arguments: argparse.Namespace) -> list[str]:
    """The flag as an override."""
    value = arguments.distinctiveness
    return [] if value is None else [f"decode.distinctiveness={value}"]


def add_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="section.key=value", help=f"for example {example}"
    )
