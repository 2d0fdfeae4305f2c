"""The split that a run had, for resuming it, evaluating it or starting from it."""

import contextlib
import logging

from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, exists
from jaxcap.config import Config
from jaxcap.datasets import Dataset
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.features.division import Precedent
from jaxcap.features.preparation import read_undivided, source_folder
from jaxcap.migrations.splits import as_the_run_divided, likeliest_split
from jaxcap.runs.folder import RunFolder

logger = logging.getLogger(__name__)


class RunSplit:
    """A `Recall` that keeps what it found. `config` is that of the data in hand."""

    def __init__(self, folder: RunFolder, config: Config, *, is_own: bool):
        self._folder, self._config, self._is_own = folder, config, is_own
        self.record: SplitRecord | None = None  # Only one that is certain.

    def __call__(self, dataset: Dataset) -> Precedent | None:
        if exists(self._folder.split_file):
            self.record = SplitRecord.load(self._folder.split_file)
        elif own := self._recover(dataset):
            self.record = SplitRecord.of(own)
        elif not dataset.is_divided:
            logger.warning(
                "%s has no record of its split, and this is not exactly its data. If its images "
                "are among these under other names, some that it was trained on are now held "
                "out: restore their names, and resume the run once to record its split.",
                self._folder.path,
            )
            guess = likeliest_split(dataset, self._folder.path)
            return Precedent(SplitRecord.of(guess), self._is_own) if guess else None
        return Precedent(self.record, self._is_own) if self.record else None

    def _recover(self, dataset: Dataset) -> Dataset | None:
        """From the run's own data if that is still in its place, or else from `dataset`."""
        stored = self._folder.config
        annotations = self._folder.read_manifest()["annotations"]
        if stored.data.path not in (None, self._config.data.path):
            with contextlib.suppress(InputError, OSError):
                own = read_undivided(stored)
                if found := as_the_run_divided(own, self._folder.path, annotations):
                    return found
        ours, theirs = (
            absolute(source_folder(each.data)) if each.data.has_source else None
            for each in (self._config, stored)
        )
        return as_the_run_divided(
            dataset, self._folder.path, annotations, is_its_data=ours == theirs
        )
