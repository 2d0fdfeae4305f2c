"""What a run folder keeps of a trained model."""

from typing import Any, NamedTuple, Self

from jaxcap.config import Config, load_config
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.runs.folder import RunFolder
from jaxcap.text.vocabulary import Vocabulary


class Trained(NamedTuple):
    config: Config
    vocabulary: Vocabulary
    statistics: FeatureStatistics
    step: int
    params: Any  # Of the best checkpoint.

    @classmethod
    def load(cls, folder: RunFolder, config: Config | None = None) -> Self:
        folder.check_has_checkpoint()
        with Checkpoints(folder.checkpoints, read_only=True) as checkpoints:
            step, params = checkpoints.restore_best()
        return cls(
            config or load_config(folder.config_file),
            folder.read_vocabulary(),
            FeatureStatistics.load(folder.statistics_file),
            step,
            params,
        )
