"""The run folder: its files, and the rules for starting or resuming a run in it.

`docs/runs.md` lists the files that users read. These are the others:

statistics.json               the mean and scale that standardise features
word_spotter.safetensors      the weights behind word contrast
starting_weights.safetensors  the reference model of `train.objective=contrastive`
neighbours/                   each split's similar photos
kept_groups.json              the test groups that a sweep fixed

The two files of weights, the neighbours, `split.json` and `no_change.json` have a `format_version`.
"""

import contextlib
import functools
import importlib.metadata
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxcap import __version__
from jaxcap.base import buckets
from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    PathLike,
    as_path,
    check_format_version,
    exists,
    in_bucket,
    names_in,
    read_json,
    remove_tree,
    write_json,
    write_text,
)
from jaxcap.config import Config, dump_config, flatten, load_config
from jaxcap.config.schema import keys_that
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.features.precomputed import describe_recipe, is_precomputed
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.migrations.settings import BEFORE_THE_VOCABULARY_KEY
from jaxcap.runs.lease import Lease
from jaxcap.text.tokenizing import Tokenizer
from jaxcap.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
_NO_CHANGE_VERSION = 1

BY_SIGLIP = Path("siglip")  # The one source of groups that is no file.

_LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "numpy", "pillow")


class RunFolder:
    def __init__(self, path: PathLike):
        self.path = as_path(path)
        self.config_file = self.path / "config.yaml"
        self.manifest_file = self.path / "run.json"
        self.vocabulary_file = self.path / "vocabulary.json"
        self.statistics_file = self.path / "statistics.json"
        self.split_file = self.path / "split.json"
        self.no_change_file = self.path / "no_change.json"
        self.neighbours = self.path / "neighbours"
        self.spotter_file = self.path / "word_spotter.safetensors"
        self.starting_weights_file = self.path / "starting_weights.safetensors"
        self.kept_groups_file = self.path / "kept_groups.json"
        self.checkpoints = self.path / "checkpoints"
        self.damaged = self.path / "damaged"
        self.logs = self.path / "tensorboard"
        self._stages = self.path / "stages"
        self.start_stage = self._stages / "start"
        self.groups_stage = self._stages / "groups"

    @functools.cached_property
    def lease(self) -> Lease:
        return Lease(self.path)

    def refresh(self) -> None:
        """Makes a bucket or NFS show what another host has just written there."""
        vars(self).pop("config", None)
        if in_bucket(self.path):
            buckets.forget_listings(self.path)
            return
        for folder in (*reversed(self.path.parents), self.path, self._stages, self.neighbours):
            with contextlib.suppress(OSError):
                names_in(folder)

    def groups_source(self, config: Config) -> Path | None:
        """This run's own copy of the VSE++ run or the file that `data.groups` names."""
        if config.data.groups is None:
            return None
        if config.data.groups == str(BY_SIGLIP):
            return BY_SIGLIP
        is_file = config.data.groups.endswith(".json")
        return self.groups_stage.with_suffix(".json") if is_file else self.groups_stage

    @property
    def holds_run(self) -> bool:
        return exists(self.manifest_file)

    @property
    def steps_done(self) -> int:
        return max(steps_in(self.checkpoints), default=0)

    @property
    def has_checkpoint(self) -> bool:
        return self.steps_done > 0

    def revision_of(self, config: Config) -> str | None:
        """The Hub revision that this run's features came from, if it has the same backbone."""
        backbone = self.read_manifest()["backbone"] if self.holds_run else {}
        return backbone["revision"] if backbone.get("name") == config.features.backbone else None

    @property
    def is_export(self) -> bool:
        return self.holds_run and "export" in self._read_manifest()

    def check_is_no_export(self) -> None:
        if self.is_export:
            raise InputError(
                f"{self.path} is an export, which captions but has no data, curves or checkpoints. "
                "Name the run that it was made from. To score it on your own data, use `jaxcap "
                "caption --input` and then `jaxcap score`."
            )

    def read_manifest(self) -> dict[str, Any]:
        self.check_is_no_export()
        return self._read_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        if not self.holds_run:
            problem = "has no run.json" if self.path.exists() else "does not exist"
            raise InputError(f"{self.path} {problem}. Name a folder that `jaxcap train` wrote.")
        manifest = read_json(self.manifest_file)
        check_format_version(manifest, FORMAT_VERSION, self.manifest_file)
        return manifest

    def check_has_checkpoint(self) -> None:
        self.read_manifest()
        if not self.has_checkpoint:
            raise InputError(
                f"{self.path} has no checkpoint. Let it train further, or copy all of it."
            )

    def check_is_free_or_a_run(self) -> None:
        if self.holds_run:
            self.read_manifest()
            return
        # Hidden files are a file manager's, the lease, or left by a write that was killed.
        names = {name for name in _names_in(self.path) if not name.startswith(".")}
        if self.path.is_file() or names - {self._stages.name}:
            raise InputError(f"{self.path} is in use and is not a run. Choose a new --workdir.")

    def check_can_train(self, config: Config) -> None:
        """Refuses a run of another config."""
        if not self.has_checkpoint:
            return  # Nothing would be lost, and the config may be what had to change.
        stored, wanted = flatten(self.config), flatten(config)
        may_change = keys_that("resumable")
        changes = [
            f"{key} is {stored.get(key)} there and {wanted.get(key)} here"
            for key in stored | wanted
            if key not in may_change and stored.get(key) != wanted.get(key)
        ]
        if changes:
            changes.sort(key=lambda change: not change.startswith("model.name"))
            more = f", and {len(changes) - 3} more keys differ" if len(changes) > 3 else ""
            raise InputError(
                f"{self.path} holds a run of another config: {'; '.join(changes[:3])}{more}. "
                f"Choose a new --workdir, or resume with --config {self.config_file}."
            )
        self.check_same_frozen(config)

    def check_same_frozen(self, config: Config) -> None:
        """Refuses a model on other pretrained parameters than those that this run was fitted to."""
        from jaxcap.config.registry import build_captioner  # These import JAX.
        from jaxcap.models.captioner import check_frozen

        module = build_captioner(config, len(self.read_tokenizer(config)), self.revision_of(config))
        check_frozen(module, self.read_manifest().get("frozen"))

    def check_same_inputs(
        self, annotations: str, contents: str | None, preprocessing: Mapping[str, Any]
    ) -> None:
        """Refuses to resume on other examples or other features. Either fingerprint will do."""
        if not self.has_checkpoint:
            return
        manifest = self.read_manifest()
        is_renamed = contents is not None and manifest.get("contents") == contents
        if manifest["annotations"] != annotations and not is_renamed:
            raise InputError(
                f"{self.path} was trained on other examples or captions than jaxcap now reads in "
                "its data. To go on from its weights with these, choose a new --workdir and add "
                f"train.init_from={self.path}. If the data has changed, you can also restore it."
            )
        self.check_same_features(preprocessing)

    def check_same_features(self, preprocessing: Mapping[str, Any]) -> None:
        manifest = self.read_manifest()
        own, name = manifest["preprocessing"], manifest["backbone"]["name"]
        differing = {key for key in (*own, "shortcuts") if preprocessing.get(key) != own.get(key)}
        if not differing:
            return
        if differing == {"shortcuts"} and ("shortcuts" in own) != ("shortcuts" in preprocessing):
            raise InputError(
                f"{self.path} was trained on the features of other shortcuts. "
                f"Set model.shortcuts={'all' if 'shortcuts' in own else 'none'}."
            )
        if is_precomputed(own):
            these = describe_recipe(preprocessing)
            raise InputError(
                f"{self.path} was trained on {name}, and these are {these}. "
                "Set features.path to features from the same network."
            )
        if is_precomputed(preprocessing):
            raise InputError(
                f"{self.path} was trained on the features of {name}, not on precomputed ones. "
                "Set features.path=null."
            )
        if own["weights_sha256"] != preprocessing["weights_sha256"]:
            raise InputError(
                f"{self.path} was trained on the features of {name}, and these weights differ. "
                "Set features.backbone to a copy of the original ones."
            )
        if "stage" not in own:  # The backbone has no settings.
            raise InputError(
                f"{self.path} was trained on other features of {name}. Use the model and the "
                "release of jaxcap that trained it, or train a new run."
            )
        keys = [f"features.{key}={own[key]}" for key in ("stage", "image_height", "image_width")]
        raise InputError(f"{self.path} was trained on other features. Set {' '.join(keys)}.")

    def warn_of_other_code(self, origin: Mapping[str, Any]) -> None:
        """Does not refuse, since a comment or another JAX changes a backbone's `code` too."""
        own = self.read_manifest()["backbone"].get("code") if self.has_checkpoint else None
        if own and (code := origin.get("code")) and code != own:
            has_tiles = "tile" in self.read_manifest()["preprocessing"]
            _warn_once(str(self.path), "the change finder" if has_tiles else origin["name"], code)

    def start(
        self,
        config: Config,
        prepared: Mapping[str, Any],
        tokenizer: Tokenizer,
        statistics: FeatureStatistics,
        frozen: Mapping[str, str] | None = None,
    ) -> None:
        """Stores all that captioning needs but weights.

        `prepared` is the data's manifest, and `frozen` names the model's pretrained parameters.
        """
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        manifest = {
            "format_version": FORMAT_VERSION,
            "versions": {"jaxcap": __version__, **versions},
            **{key: prepared[key] for key in ("annotations", "backbone", "preprocessing")},
            "contents": prepared.get("contents"),
            "frozen": frozen,
        }
        write_json(self.manifest_file, manifest)
        self._store(tokenizer)
        statistics.save(self.statistics_file)
        self.write_config(config)
        remove_tree(self.neighbours)  # Of a try that never reached a checkpoint, as are these.
        for name in _names_in(self.logs):
            if name.startswith("events."):
                (self.logs / name).unlink()

    def resume(self, config: Config, prepared: Mapping[str, Any]) -> None:
        """Brings what `start` stored up to date: the images may have been renamed or mended."""
        data = {"annotations": prepared["annotations"], "contents": prepared.get("contents")}
        self._store(self.read_tokenizer(config))
        write_json(
            self.manifest_file, self.read_manifest() | data | {"format_version": FORMAT_VERSION}
        )
        self.write_config(config)

    @functools.cached_property
    def config(self) -> Config:
        """Parsed on first use, since that imports JAX and the model."""
        return load_config(self.config_file)

    def read_best(self) -> tuple[int, Any]:
        """The step and the parameters of the best checkpoint."""
        from jaxcap.runs.checkpoints import Checkpoints  # Imports JAX.

        self.check_has_checkpoint()
        with Checkpoints(self.checkpoints, read_only=True) as checkpoints:
            return checkpoints.restore_best()

    def lacks(self, file: Path, user: str) -> InputError:
        return InputError(
            f"{self.path} has no {file.name}, which {user} needs. This adds it, and repeats no "
            f"training: python -m jaxcap.train --config {self.config_file} --workdir {self.path}"
        )

    def read_statistics(self) -> FeatureStatistics:
        return FeatureStatistics.load(self.statistics_file)

    def _store(self, tokenizer: Tokenizer) -> None:
        if isinstance(tokenizer, Vocabulary):  # A pretrained model's stays with its weights.
            tokenizer.save(self.vocabulary_file)

    def read_tokenizer(self, config: Config) -> Tokenizer:
        """`config` is the run's, or differs from it in where the pretrained weights lie."""
        from jaxcap.config.registry import build_captioner, is_pretrained

        if is_pretrained(config.model.name):
            return build_captioner(config, revision=self.revision_of(config)).tokenizer
        return self.read_vocabulary()

    def read_vocabulary(self) -> Vocabulary:
        stored = BEFORE_THE_VOCABULARY_KEY | read_json(self.vocabulary_file)
        return Vocabulary(stored["words"], stored["by_characters"], self.config.data.verbatim)

    def read_no_change(self) -> list[str] | None:
        """The run's ways to say that nothing changed. None if it has no record of them."""
        if not exists(self.no_change_file):
            return None
        stored = read_json(self.no_change_file)
        check_format_version(stored, _NO_CHANGE_VERSION, self.no_change_file)
        return stored["captions"]

    def describe_data(self, split: SplitRecord, no_change: Sequence[str] | None) -> None:
        split.save(self.split_file)
        if no_change is not None:
            stored = {"format_version": _NO_CHANGE_VERSION, "captions": no_change}
            write_json(self.no_change_file, stored)

    def write_config(self, config: Config) -> None:
        write_text(self.config_file, dump_config(config))
        vars(self).pop("config", None)


@functools.cache
def _warn_once(run: str, backbone: str, _code: str) -> None:
    logger.warning(
        "The code of %s, or the version of JAX, has changed since %s was trained. If it now "
        "gives other features, restore its code or train a new run.",
        backbone,
        run,
    )


def steps_in(checkpoints: Path) -> list[int]:
    names = [name for name in _names_in(checkpoints) if name.isdecimal()]
    if in_bucket(checkpoints):  # There a checkpoint has its final name before it is complete.
        names = [name for name in names if exists(checkpoints / name / "commit_success.txt")]
    return sorted(map(int, names))


def _names_in(folder: Path) -> list[str]:
    return names_in(folder) if folder.is_dir() else []
