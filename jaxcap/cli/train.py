"""`jaxcap train`, which `python -m jaxcap.train` also runs."""

import argparse
from pathlib import Path

from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--workdir", metavar="RUN", help="the run folder (default: runs/NAME)")


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.config import load_config

    config = load_config(arguments.config, arguments.overrides)

    from jaxcap.cli.summary import format_summary
    from jaxcap.training.fitting import fit

    print(format_summary(fit(config, arguments.workdir or _default_workdir(arguments.config))))


def _default_workdir(config: str) -> Path:
    file = Path(config).expanduser()
    if not file.is_file():
        return Path("runs", config.removesuffix(".yaml"))
    # A run's own config.yaml resumes that run.
    return file.parent if file.with_name("run.json").exists() else Path("runs", file.stem)
