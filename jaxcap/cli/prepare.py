"""`jaxcap prepare`, which prints the folder of the prepared dataset."""

import argparse

from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.config import load_config

    config = load_config(arguments.config, arguments.overrides)

    from jaxcap.data.preparation import prepare, read_source
    from jaxcap.features.backbone import Backbone

    backbone = Backbone(config.features)
    print(prepare(read_source(config.data), backbone).folder)
