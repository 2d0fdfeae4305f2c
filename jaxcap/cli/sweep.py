"""`jaxcap sweep`."""

import argparse
import logging
from pathlib import Path

from jaxcap.base.errors import DivergenceError, InputError
from jaxcap.cli import options

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a YAML file of rows, as in experiments/")
    parser.add_argument(
        "--row", action="append", metavar="NAME", help="train only this row; may be repeated"
    )
    parser.add_argument(
        "--no-train", action="store_true", help="write the table from the results that exist"
    )
    parser.add_argument("--split", default="test", choices=("val", "test"), help="the one to show")
    parser.add_argument(
        "--workdir", default="runs/sweeps", metavar="DIR", help="for runs (default: %(default)s)"
    )
    parser.add_argument("--results", metavar="DIR", help="default: results/ beside FILE")
    parser.add_argument("--out", metavar="DIR", help="for tables (default: WORKDIR/tables)")
    options.add_overwrite(parser)
    options.add_trust_code(parser)
    options.add_overrides(parser, example="data.path=my_data, which reaches every row")


def run(arguments: argparse.Namespace) -> None:
    from jaxcap.base.outputs import Outputs
    from jaxcap.cli.tables import format_table
    from jaxcap.sweeps.archive import Archive, check_same_data
    from jaxcap.sweeps.definition import read_sweep
    from jaxcap.sweeps.figures import figure_files, write_figures
    from jaxcap.sweeps.inputs import Inputs
    from jaxcap.sweeps.planning import in_order, paths_read, plan
    from jaxcap.sweeps.summary import summarise
    from jaxcap.sweeps.tables import table_files, tables_of, write_tables

    sweep = read_sweep(arguments.file)
    sweep.check_names(arguments.row or [])
    workdir = _folder("--workdir", arguments.workdir)
    results = _folder("--results", arguments.results or sweep.file.parent / "results")
    out = _folder("--out", arguments.out or workdir / "tables")
    name = sweep.file.stem + ("" if arguments.split == "test" else f"-{arguments.split}")
    jobs = plan(sweep, workdir, arguments.overrides, trust_code=arguments.trust_code)
    files = table_files(out, name) + figure_files(out, name)
    outputs = Outputs("sweep", files, inputs=paths_read(sweep, jobs), overwrite=arguments.overwrite)

    archive = Archive(results, inputs := Inputs())
    jobs, failed, excluded = archive.matched(jobs), [], []
    unlike = check_same_data(in_order(jobs.values()), results, inputs)
    if not arguments.no_train:
        from jaxcap.sweeps.running import Training, missing_jobs, train

        if unlike.in_captions:
            raise unlike.refusal("Nothing is trained.")
        missing = missing_jobs([jobs[row] for row in arguments.row or jobs], results)
        excluded = [job for job in missing if unlike.bars_new_runs and job.draws_its_split]
        for sentence in archive.near_misses(jobs) if missing else ():
            logger.warning("%s Otherwise they are trained anew.", sentence)
        training = Training(results, inputs, sweep.metrics, arguments.split, arguments.trust_code)
        failed = train([job for job in missing if job not in excluded], training)

    remarks = archive.near_misses(jobs) + unlike.notes()
    summary = summarise(sweep, jobs, results, arguments.split, remarks)
    with outputs.writing():
        files = write_tables(summary, out, name) + write_figures(summary, out, name)
    print(*map(format_table, tables_of(summary)), "\n".join(summary.notes()), sep="\n\n")
    logger.info("Wrote %s in %s.", ", ".join(file.name for file in files), out)
    if excluded:
        names = "; ".join(map(str, excluded))
        raise unlike.refusal(f"These could not be compared with them, and were left out: {names}.")
    if failed:
        raise DivergenceError(
            f"These runs diverged, or need one that did: {'; '.join(map(str, failed))}. "
            "Give their rows a lower train.learning_rate, or train.clip_norm."
        )


def _folder(flag: str, name: str | Path) -> Path:
    folder = Path(name).expanduser()
    if "://" in str(name) or any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{flag} cannot be {name}. Name a folder on this machine.")
    return folder
