"""`jaxcap train`, which `python -m jaxcap.train` also runs."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from jaxcap.base.allocator import return_huge_blocks
from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--workdir", metavar="RUN", help="the run folder (default: runs/NAME)")
    hosts = parser.add_argument_group("several hosts, each of which runs the same command")
    hosts.add_argument(
        "--distributed", action="store_true", help="find the others on a TPU pod or under Slurm"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or name process 0's address")
    hosts.add_argument("--num-processes", type=int, metavar="N", help="and how many there are")
    hosts.add_argument("--process-id", type=int, metavar="I", help="and this one's number, from 0")


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.config import load_config

    address = (arguments.coordinator, arguments.num_processes, arguments.process_id)
    if is_explicit := address != (None, None, None):
        _check_address(*address)
    config = load_config(arguments.config, arguments.overrides, trust_code=arguments.trust_code)

    from jaxcap.cli.summary import format_summary
    from jaxcap.config.registry import is_pretrained
    from jaxcap.devices import hosts
    from jaxcap.training.fitting import fit

    if is_pretrained(config.model.name):
        return_huge_blocks()
    with hosts.joined(*address) if is_explicit or arguments.distributed else nullcontext():
        workdir = arguments.workdir or _default_workdir(arguments.config)
        trained = fit(config, workdir, trust_code=arguments.trust_code)
        hosts.on_first(lambda: print(format_summary(trained)))


def _check_address(coordinator: str | None, count: int | None, index: int | None) -> None:
    if coordinator is None or count is None or index is None:
        raise InputError("Give all of --coordinator, --num-processes and --process-id, or none.")
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator takes HOST:PORT, such as node0:8476, not {coordinator}.")
    if not 0 <= index < count:
        raise InputError(f"--process-id counts from 0, so among {count} it cannot be {index}.")


def _default_workdir(config: str) -> Path:
    file = as_path(config)
    if not (exists(file) and file.is_file()):
        return Path("runs", config.removesuffix(".yaml"))
    # A run's own config.yaml resumes that run.
    return file.parent if file.with_name("run.json").exists() else Path("runs", file.stem)
