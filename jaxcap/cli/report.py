"""`jaxcap report`."""

import argparse

from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a folder that `jaxcap train` wrote")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="default: RUN/report.html for one run, and comparison.html for several",
    )
    options.add_overwrite(parser)


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.report import write_report

    print(write_report(*arguments.runs, out=arguments.out, overwrite=arguments.overwrite))
