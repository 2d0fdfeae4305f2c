"""A run's result: the few kilobytes from which tables and figures are made."""

import collections
import dataclasses
import subprocess
from pathlib import Path
from typing import Any, TypedDict

import jax

from jaxcap import __version__
from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, check_format_version, read_json, write_json
from jaxcap.config import load_config
from jaxcap.metrics import scoring
from jaxcap.migrations.sweep_results import upgraded, upgraded_note
from jaxcap.report import gallery
from jaxcap.report.charts import by_decile
from jaxcap.runs.folder import FORMAT_VERSION as RUN_FORMAT
from jaxcap.runs.folder import RunFolder
from jaxcap.sweeps.inputs import Digests
from jaxcap.sweeps.method import settings_of, with_lengths_of
from jaxcap.sweeps.planning import Job

FORMAT_VERSION = 2

_SUBSET_METRICS = ("cider", "bleu_4", "change_type_accuracy", "change_object_accuracy")

_CHECKOUT = Path(__file__).parents[2]


@dataclasses.dataclass(frozen=True)
class SplitResult:
    examples: int
    total: dict[str, float]
    intervals: dict[str, list[float]]
    by_type: dict[str, dict[str, float]]
    by_camera_distance: dict[str, list] | None  # The fields of `charts.Deciles`.
    groups: str | None  # The same for runs that were scored on the same similar photos.
    blocks: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    human: dict[str, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Result:
    """The fields of `results/MODEL-FINGERPRINT-seedN.json`, beside its `format_version`.

    Attributes:
      method: Every resolved setting that affects the result. It holds no paths: it identifies the
        data by the sweep's `dataset`, and a user's model by a hash of its code, without comments
        or layout.
      fingerprint: The hash of those settings.
      commit: With `dirty` and `device`, the code and the hardware that ran it.
      steps: With `best_step` and `diverged`, how training went.
      annotations: With `contents` and `data`, the hashes of the data.
      run_format: The format version of its run.
      generated: Whether the data is generated.
      splits: The scores of `test` and `val`, with their intervals and subsets.
    """

    fingerprint: str
    seed: int
    method: dict[str, Any]
    commit: str
    dirty: bool
    device: str
    steps: int
    diverged: bool = False
    best_step: int | None = None
    annotations: str | None = None
    contents: str | None = None
    data: Digests | None = None
    run_format: int | None = None
    generated: bool = False
    splits: dict[str, SplitResult] = dataclasses.field(default_factory=dict)


class Origin(TypedDict):
    """Which code and which device produce a result."""

    commit: str
    dirty: bool
    device: str


def store_result(
    job: Job,
    run: PathLike,
    results: Path,
    *,
    commit: str,
    device: str,
    dirty: bool = False,
    data: Digests | None = None,
) -> Result:
    """Stores what the finished run of `job` scored. It needs no checkpoint, dataset or device.

    It reads `config.yaml`, `run.json` and `scores/`, and, where they exist, `groups/` and
    `examples/examples.json`, which has the camera distances. A job that rescores has the first
    two in the run that it needs.
    """
    folder = RunFolder(run)
    trained = job.trained
    trained_in = RunFolder(trained.folder) if job.rescores else folder
    manifest = trained_in.read_manifest()
    _check_is_run_of(trained, trained_in)
    files = {split: folder.path / "scores" / f"{split}.json" for split in ("test", "val")}
    scores = {split: read_json(file) for split, file in files.items() if file.is_file()}
    if not scores:
        raise InputError(f"{folder.path} has no scores. Let it finish, or copy all of it.")
    for split, stored in scores.items():
        check_format_version(stored, scoring.FORMAT_VERSION, files[split])
    examples = _read_if_present(trained_in.path / gallery.FOLDER / "examples.json")
    own_examples = {} if job.rescores else examples
    result = dataclasses.replace(
        _unscored(job, commit, device, dirty),
        best_step=next(iter(scores.values()))["step"],
        annotations=manifest["annotations"],
        contents=manifest.get("contents"),
        data=data,
        run_format=run_format(trained_in),
        generated="generator" in trained.method or examples.get("is_generated", False),
        splits={split: _summarise(folder, split, scores[split], own_examples) for split in scores},
    )
    return _store(job, result, results)


def store_divergence(job: Job, results: Path, data: Digests | None = None, **origin: Any) -> Result:
    """Divergence is a result too: a mean over the seeds that survived must say so."""
    result = dataclasses.replace(_unscored(job, **origin), diverged=True, data=data)
    return _store(job, result, results)


def load_result(job: Job, results: Path) -> Result | None:
    if not (file := result_file(job, results)).is_file():
        return None
    stored = read_json(file)
    check_format_version(stored, FORMAT_VERSION, file)
    try:
        stored = upgraded(stored)
        splits = {name: _built(SplitResult, split) for name, split in stored["splits"].items()}
        result = _built(Result, stored | {"splits": splits})
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{file} is damaged. Restore it, or remove it to run it again.") from None
    if (result.fingerprint, result.seed) != (job.fingerprint, job.config.seed):
        raise InputError(f"{file} holds the result of another run. Restore it, or remove it.")
    return result


def result_file(job: Job, results: Path) -> Path:
    return results / f"{job.key}.json"


def _unscored(job: Job, commit: str, device: str, dirty: bool = False) -> Result:
    seed, steps = job.config.seed, job.config.train.steps
    return Result(job.fingerprint, seed, job.method, commit, dirty, device, steps)


def _store(job: Job, result: Result, results: Path) -> Result:
    stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(result)}
    write_json(result_file(job, results), stored)
    return result


def _check_is_run_of(job: Job, folder: RunFolder) -> None:
    ours, theirs = (
        settings_of(config) | {"seed": config.seed}
        for config in (with_lengths_of(folder, job.config), load_config(folder.config_file))
    )
    if keys := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        raise InputError(
            f"{folder.path} is not the run of {job}: they differ in {', '.join(keys)}. "
            "Give the sweep the overrides that the run had."
        )


def _summarise(folder: RunFolder, split: str, scores: dict, examples: dict) -> SplitResult:
    by_type = {
        name: {"examples": subset["examples"]}
        | {metric: value for metric, value in subset["total"].items() if metric in _SUBSET_METRICS}
        for name, subset in scores["subsets"].items()
    }
    outcomes = examples["outcomes"].values() if examples.get("split") == split else ()
    deciles = by_decile(gallery.Outcome(**outcome) for outcome in outcomes)
    by_distance = deciles and {name: array.tolist() for name, array in deciles._asdict().items()}
    groups = _read_if_present(folder.path / "groups" / f"{split}.json")
    return SplitResult(
        scores["examples"],
        _rounded(scores["total"]),
        _rounded(scores["intervals"]),
        _rounded(by_type),
        _rounded(by_distance),
        groups=fingerprint(groups) if groups else None,
        blocks=scores.get("blocks", {}),
        human=_rounded(scores.get("human", {})),
    )


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value


def _read_if_present(file: Path) -> dict[str, Any]:
    return read_json(file) if file.is_file() else {}


def _built(kind: Any, stored: dict[str, Any]) -> Any:
    """Ignores the fields that a later release added."""
    names = {field.name for field in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in stored.items() if name in names})


def current_origin(checkout: Path = _CHECKOUT) -> Origin:
    """Git's HEAD, or outside a checkout the package's version."""
    kinds = collections.Counter(device.device_kind for device in jax.devices())
    device = ", ".join(kind if count == 1 else f"{count} × {kind}" for kind, count in kinds.items())
    # Without this test, git would find any repository that holds the virtual environment.
    if (checkout / ".git").exists() and (commit := _git(checkout, "rev-parse", "HEAD")):
        changes = _git(checkout, "status", "--porcelain", "--", "jaxcap", "configs")
        return Origin(commit=commit, dirty=changes != "", device=device)
    return Origin(commit=f"jaxcap {__version__}", dirty=False, device=device)


def since_start(run: RunFolder, origin: Origin) -> Origin:
    """Notes how a run began. If other code resumes it, it is no longer the work of one commit."""
    note = _note_file(run)
    if not (run.has_checkpoint and note.is_file()):
        write_json(note, {**origin, "run_format": run_format(run)})
    first = read_json(note)
    first["dirty"] |= first["commit"] != origin["commit"] or origin["dirty"]
    write_json(note, first)
    return Origin(commit=first["commit"], dirty=first["dirty"], device=first["device"])


def run_format(run: RunFolder) -> int:
    """The format in which a run began, which its own files forget on resuming."""
    if not (run.has_checkpoint and run.holds_run):
        return RUN_FORMAT
    if (note := _note_file(run)).is_file():
        return upgraded_note(read_json(note))["run_format"]
    return read_json(run.manifest_file)["format_version"]


def _note_file(run: RunFolder) -> Path:
    return run.path.with_suffix(".json")


def _git(checkout: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
