"""`jaxcap prepare`, which fills the feature store and prints where the manifest lies."""

import argparse

from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.config import load_config

    config = load_config(arguments.config, arguments.overrides, trust_code=arguments.trust_code)

    from jaxcap.config.validation import check_checkpoint
    from jaxcap.features.opening import open_data

    check_checkpoint(config)
    print(open_data(config).prepare().folder)
