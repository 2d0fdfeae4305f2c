"""Runs the benchmark and the tests of the models and the step on a GPU or TPU, into one file.

    python experiments/accelerator.py [--out accelerator.txt] [--minutes 8]

It needs no data, no network and no TensorFlow. What does not fit in the time is named in the file.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

ROOT = Path(__file__).parents[1]
TESTS = (
    *(f"tests/{package}" for package in ("models", "losses", "decoding")),
    *(f"tests/training/test_{name}.py" for name in ("step", "dropout", "micro_batches")),
)
# Compiling takes most of the time, so a GPU gets several processes. A TPU admits only one.
_MOST_PROCESSES, _BYTES_FOR_EACH = 16, 5 * 2**30
_SECONDS_TO_REPORT = 10


def first_device() -> tuple[str, int]:
    """Its name in `JAX_PLATFORMS`, and its bytes. Another process asks, since JAX would keep it."""
    code = (
        "import jax.extend; memory = jax.local_devices()[0].memory_stats() or {}; "
        "print(memory.get('bytes_limit', 0), *jax.extend.backend.backends())"
    )
    memory, *names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    return next((name for name in names if name != "cpu"), "cpu"), int(memory)


def run(command: Sequence[str], variables: Mapping[str, str], seconds: float, out: TextIO) -> bool:
    """Whether `python COMMAND` succeeded in time. Its output goes into `out` either way."""
    print(f"\n$ python {' '.join(command)}", file=out, flush=True)
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    start = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-u", *command],
        cwd=ROOT,
        env={**os.environ, **variables, "PYTHONPATH": paths},
        stdout=out,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # So that its workers end with it.
    )
    try:
        outcome = "Failed" if process.wait(seconds - _SECONDS_TO_REPORT) else "Passed"
    except subprocess.TimeoutExpired:
        outcome = "Ran out of time"
        process.send_signal(signal.SIGINT)  # Pytest then says what has failed so far.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_REPORT)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    print(f"\n{outcome} after {time.monotonic() - start:.0f} s.", file=out, flush=True)
    return outcome == "Passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default="accelerator.txt", help="a new file")
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--allow-cpu", action="store_true", help="to try the script itself")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    if options.out.exists():
        parser.error(f"{options.out} exists. Move it, or choose another --out.")
    name, memory = first_device()
    if name == "cpu" and not options.allow_cpu:
        parser.error(f"the JAX of {sys.executable} finds no GPU or TPU.")

    room = 0 if name == "tpu" else memory // _BYTES_FOR_EACH
    processes = str(min(room, os.cpu_count() or 1, _MOST_PROCESSES))
    benchmark = ["experiments/benchmark.py", "--together", processes]
    tests = ["-m", "pytest", "-q", "--tb=short", "--numprocesses", processes, *TESTS]
    with options.out.open("x") as out:
        share = 0.4 * (deadline - time.monotonic())
        is_tested = run(tests, {"JAXCAP_TEST_PLATFORM": name}, share, out)
        is_timed = run(benchmark, {}, deadline - time.monotonic(), out)
    print(options.out.read_text())
    return 0 if is_timed and is_tested else 1


if __name__ == "__main__":
    raise SystemExit(main())
