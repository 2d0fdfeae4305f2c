"""The command line. Each command is a module with `add_arguments` and `run`.

A command imports its heavy dependencies inside `run`, so that `--help` answers at once.
"""

import argparse
import gc
import importlib
import io
import logging
import signal
import sys
from collections.abc import Sequence
from typing import Any

from jaxcap import __version__
from jaxcap.base import interruption
from jaxcap.base.allocator import keep_freed_memory
from jaxcap.base.errors import DivergenceError, HostError, InputError
from jaxcap.cli import repeats

COMMANDS = {
    "train": "Train a captioner, or resume its run.",
    "caption": "Describe your images, with the pretrained captioner or a trained run.",
    "compare": "Say whether, where and what changed between two photos.",
    "serve": "Open a local page for captioning and comparing.",
    "export": "Write a run's weights and a model card, to pass on.",
    "evaluate": "Score a trained run on a split of its dataset.",
    "score": "Score any model's captions against references.",
    "report": "Write one page of curves, scores and examples for one run or several.",
    "sweep": "Train several configs and seeds, and write their table and figures.",
    "study": "Write a user study in which people match captions to photos, or score it.",
    "check": "Say what a dataset holds and what is wrong with it.",
    "prepare": "Extract a dataset's features ahead of training.",
    "generate": "Render a CLEVR-style change dataset.",
    "cache": "Show how much disk the cache takes, or clear it.",
}
_LONG_COMPUTATIONS = ("train", "sweep", "prepare", "evaluate")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    name = _choose_command(argv[:1])
    gc.set_threshold(50_000)  # Importing and tracing make many objects, and little garbage.
    command = importlib.import_module(f"jaxcap.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"jaxcap {name}", description=COMMANDS[name])
    repeats.refuse_repeated_flags(parser)
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(argv[1:])
    _log_to_standard_error()
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = _report_unless_an_echo
    if name in _LONG_COMPUTATIONS:
        keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        # A caption must not be lost because the terminal lacks one of its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interruption.handling(interruption.leave, signal.SIGTERM):
            repeats.check_overrides(getattr(arguments, "overrides", []))
            command.run(arguments)
    except (InputError, DivergenceError, OSError) as error:
        print(f"jaxcap {name}: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, DivergenceError | HostError) else 2
    except KeyboardInterrupt:
        print(f"\njaxcap {name}: interrupted", file=sys.stderr)
        return 130
    except interruption.Terminated:
        print(f"\njaxcap {name}: terminated", file=sys.stderr)
        return 143
    return 0


def _choose_command(argv: Sequence[str]) -> str:
    parser = argparse.ArgumentParser(
        prog="jaxcap", description="Caption images by contrast with other images."
    )
    parser.add_argument("--version", action="version", version=f"jaxcap {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser.parse_args(argv).command


def _report_unless_an_echo(unraisable: Any) -> None:
    """When one array of a checkpoint fails, each of the others finds Orbax's loop closed."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _log_to_standard_error() -> None:
    logger = logging.getLogger("jaxcap")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
