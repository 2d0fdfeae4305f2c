"""The split that a run had, for resuming it, evaluating it or starting from it."""

import contextlib
import logging

from jaxcap.base.errors import InputError
from jaxcap.base.files import exists
from jaxcap.config import Config
from jaxcap.datasets import Dataset
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.features.division import Precedent
from jaxcap.features.preparation import read_undivided
from jaxcap.migrations.splits import as_the_run_divided
from jaxcap.runs.folder import RunFolder

logger = logging.getLogger(__name__)


class RunSplit:
    """A `Recall` that keeps what it found. `config` is that of the data in hand."""

    def __init__(self, folder: RunFolder, config: Config, *, is_own: bool):
        self._folder, self._config, self._is_own = folder, config, is_own
        self.record: SplitRecord | None = None

    def __call__(self, dataset: Dataset) -> Precedent | None:
        if exists(self._folder.split_file):
            self.record = SplitRecord.load(self._folder.split_file)
        elif own := self._recover(dataset):
            self.record = SplitRecord.of(own)
        else:
            logger.warning(
                "%s has no record of its split, and its own data is not at hand. Make sure that "
                "it was not trained on images that are now held out.",
                self._folder.path,
            )
        return self.record and Precedent(self.record, self._is_own)

    def _recover(self, dataset: Dataset) -> Dataset | None:
        """From the run's own data if that is still in its place, or else from `dataset`."""
        stored = self._folder.config
        annotations = self._folder.read_manifest()["annotations"]
        if stored.data.path not in (None, self._config.data.path):
            with contextlib.suppress(InputError, OSError):
                own = read_undivided(stored)
                if found := as_the_run_divided(own, self._folder.path, annotations):
                    return found
        return as_the_run_divided(dataset, self._folder.path, annotations)
