"""Every config key with its type, range and default. `docs/configuration.md` explains them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from jaxcap.base.ranges import Count, Fraction, NonNegative, Positive, Range, Whole
from jaxcap.datasets.columns import Columns
from jaxcap.scenes.settings import SceneSettings

MAX_CAPTION_LENGTH = 512
# What these keys default to for a model of pairs.
PAIR_DEFAULTS = {"train.identical_pairs": 0.03, "decode.no_change_threshold": 0.35}

CaptionLength = Annotated[int, Range(1, MAX_CAPTION_LENGTH)]
Share = Annotated[float, Range(0, 1)]
ImageSide = Annotated[int, Range(32, 2048)]


@dataclass(frozen=True)
class DataConfig:
    path: str | None = None
    scenes: SceneSettings | None = None  # Generated when there is no path.
    min_word_count: Count = 1
    max_caption_length: CaptionLength | None = None  # None keeps the longest training caption.
    group_size: Count = 1
    groups: str | None = None  # A VSE++ run or config, or a file. None compares image features.
    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None  # Of the annotations, where it is not Unicode. None detects it.
    verbatim: bool = False
    no_change_caption: str | None = None  # How the captions of pairs say that nothing changed.
    skip_broken: bool = False
    prepared: str | None = None  # A lasting copy of the prepared dataset, for other machines.

    @property
    def longest_caption(self) -> int:
        return self.max_caption_length or MAX_CAPTION_LENGTH

    @property
    def has_source(self) -> bool:
        return self.path is not None or self.scenes is not None


@dataclass(frozen=True)
class FeaturesConfig:
    backbone: str = "timm/resnet50.a1_in1k"
    stage: Annotated[int, Range(1, 4)] = 4
    image_height: ImageSide = 224
    image_width: ImageSide = 224
    path: str | None = None  # Precomputed features, which replace the backbone.
    max_regions: Annotated[int, Range(1, 1024)] = 50


@dataclass(frozen=True)
class ModelConfig:
    """A model's name. The section's other keys are the fields of that model's Flax modules."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LossConfig:
    label_smoothing: Fraction = 0.0
    cycle: NonNegative = 0.0
    sparsity: NonNegative = 0.0
    distinctive_words: NonNegative = 0.0
    memory_classification: NonNegative = 0.0
    decorrelation: NonNegative = 0.0
    contrast: NonNegative = 0.0

    @property
    def auxiliary(self) -> list[str]:
        """The terms besides cross-entropy that are switched on."""
        return [name for name, value in vars(self).items() if value and name != "label_smoothing"]


@dataclass(frozen=True)
class TrainConfig:
    steps: Count = 20_000
    batch_size: Count = 128
    captions_per_example: Count = 1
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: Positive = 7.5e-4
    warmup_steps: Whole = 0
    decay_steps: Count | None = None
    adam_beta2: Fraction = 0.999
    weight_decay: NonNegative = 0.0
    clip_norm: Positive | None = None
    best_metric: str = "cider"
    validate_every: Count = 1000
    checkpoint_every: Count = 1000
    log_every: Count = 50
    max_epochs: Count | None = None
    patience: Count | None = None
    init_from: str | None = None  # An earlier run, or the config of one to train first.
    objective: Literal["likelihood", "self_critical"] = "likelihood"
    candidates: Literal["sample", "beam"] = "sample"
    baseline: Literal["mean", "greedy"] = "mean"
    decay: Literal["cosine", "inverse_sqrt"] = "cosine"
    precision: Literal["float32", "bfloat16"] = "float32"
    micro_batches: Count = 1
    caption_weighting: NonNegative = 0.0
    similarity_penalty: NonNegative = 0.0
    identical_pairs: Share = 0.0


@dataclass(frozen=True)
class DecodeConfig:
    method: Literal["greedy", "sample", "beam"] = "greedy"
    max_length: CaptionLength | None = None  # None leaves room for the longest training caption.
    beam_size: Annotated[int, Range(1, 100)] = 3
    length_penalty: NonNegative = 0.0
    temperature: Positive = 1.0
    batch_size: Count = 64
    distinctiveness: Share = 0.0
    no_change_threshold: Share = 0.0  # At 0, the search alone decides.
    groups_by_features: bool = False  # What the model sees. Scores keep `data.groups`.

    @property
    def longest_caption(self) -> int:
        return self.max_length or MAX_CAPTION_LENGTH


@dataclass(frozen=True, kw_only=True)
class Config:
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0
    data: DataConfig = DataConfig()
    features: FeaturesConfig = FeaturesConfig()
    model: ModelConfig
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

    # The next two are no keys: they say where values came from.
    # Keys whose values follow from other keys. A run that resumes keeps its own.
    implied: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    # Whether a run's config named the stages, whose code is then no more trusted than its own.
    has_foreign_stages: bool = field(default=False, compare=False, repr=False)
