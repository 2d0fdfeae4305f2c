"""Captioning with the pretrained model as it was published, with no run and no training."""

import collections
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxcap.base.cache import use_compilation_cache
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, exists
from jaxcap.base.weights import DEFAULT_CAPTIONER
from jaxcap.config import Config, load_config
from jaxcap.config.loading import Overrides, parse_overrides, with_values
from jaxcap.config.registry import build_captioner
from jaxcap.config.validation import check_keys_fit_model
from jaxcap.decoding.consensus import Sentence
from jaxcap.decoding.plain_sentence import PlainSentence
from jaxcap.features.source import photo_entry
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.images.listing import photos_under
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.captioning import Captioning
from jaxcap.inference.captions import Caption
from jaxcap.text.alt_text import completed, have_sure_names, without_false_pairs, without_filler

# Asked for a "caption", the model reads more labels, and invents many of them.
_PROMPT = "Describe the image in one short sentence."
_FOR_A_CAPTION = {
    "decode.max_length": 22,
    "decode.beam_size": 32,  # Half as many give as good a plain caption, but confirm few details.
    "decode.temperature": 0.6,
    "decode.distinctiveness": 0.5,
}
# Two photos may well deserve the same answer, so answers are not contrasted.
_FOR_AN_ANSWER = {"decode.max_length": 256, "decode.method": "greedy", "decode.distinctiveness": 0}
_OVERRIDABLE = (
    *("decode.", "seed", "model.shortcuts"),
    *("data.columns.", "data.encoding", "data.images"),
)


class PretrainedCaptioner(Captioning):
    """Made by `load_pretrained`. The weights are fetched when they are first needed."""

    def __init__(self, config: Config, *, has_own_prompt: bool):
        self.config, self.path = config, config.features.backbone
        self._has_own_prompt = has_own_prompt

    @functools.cached_property
    def model(self) -> CaptionModel:
        (module := build_captioner(self.config)).read_prompt()  # Before the weights are fetched.
        tokenizer, raw = module.tokenizer, FeatureStatistics.none()
        if self._has_own_prompt:
            return CaptionModel(self.config, tokenizer, raw, {})
        rule = PlainSentence.of(tokenizer.spellings, tokenizer.special.end)
        return _SentenceModel(self.config, tokenizer, raw, {}, rules=[rule])

    def _check_images(self, images: Sequence[Any]) -> None:
        if not images:
            raise InputError("Name at least one image to describe.")
        for image in images:
            if isinstance(image, list | tuple):
                raise InputError("Give each photo as an argument, as in caption(*photos).")
            if (entry := photo_entry(image)).is_missing:
                raise InputError(entry.fault())

    def _check_input(self, path: Path) -> None:
        if not exists(path):
            raise InputError(f"{path} does not exist. Give --input a table or a folder.")
        if path.is_dir():
            photos_under(path)


class _SentenceModel(CaptionModel):
    def choose(
        self, candidates: Sequence[Sequence[Sentence]], groups: np.ndarray
    ) -> list[Sentence]:
        chosen = super().choose(list(map(_tidied, candidates)), groups)
        return [Sentence(completed(text, is_cut), p) for text, p, is_cut in chosen]


def _tidied(candidates: Sequence[Sentence]) -> list[Sentence]:
    """Without filler, false pairs and unsure names. Wordings that merge add their probabilities."""
    texts = without_false_pairs([without_filler(each.text) for each in candidates])
    wordings = collections.defaultdict[str, dict[str, float]](dict)  # One drawn twice counts once.
    for text, each in zip(texts, candidates, strict=True):
        wordings[text][each.text] = each.probability
    tidy = [
        Sentence(text, sum(wordings[text].values()), each.is_cut)
        for text, each in zip(texts, candidates, strict=True)
    ]
    sure = list(itertools.compress(tidy, have_sure_names(texts)))
    return tidy if all(each.is_cut for each in sure) else sure


def load_pretrained(
    model: PathLike | None = None, overrides: Overrides = (), *, prompt: str | None = None
) -> PretrainedCaptioner:
    """A SmolVLM from the Hub or a folder. `overrides` may change the decoding.

    With a `prompt`, it gives its answer to that about each photo, in place of a caption.
    """
    use_compilation_cache()
    own = {key: setting.text for key, setting in parse_overrides(overrides).items()}
    if refused := [key for key in own if not key.startswith(_OVERRIDABLE)]:
        raise InputError(
            f"{refused[0]} is for training. What can change without a run is decode.*, seed, "
            "model.shortcuts, data.columns.*, data.encoding and data.images."
        )
    if prompt is not None and not prompt.strip():
        raise InputError("The prompt is empty. Write one, or leave it out for a caption.")
    if prompt and prompt != prompt.encode(errors="replace").decode():
        raise InputError("The prompt is not valid text. Check the terminal's encoding.")
    usual = _FOR_A_CAPTION if prompt is None else _FOR_AN_ANSWER
    config = load_config("pretrained/photos", {"model.adapter_rank": 0, **usual, **own})
    if config.decode.distinctiveness and "decode.method" not in own:
        config = with_values(config, {"decode.method": "consensus"})
    check_keys_fit_model(config)
    chosen = {
        "features.backbone": str(model or DEFAULT_CAPTIONER),
        "model.prompt": prompt or _PROMPT,
    }
    return PretrainedCaptioner(with_values(config, chosen), has_own_prompt=prompt is not None)


def caption(
    *images: Any,
    distinctiveness: float | None = None,
    prompt: str | None = None,
    model: PathLike | None = None,
) -> list[Caption]:
    """Describes photos with the pretrained captioner, each against its look-alikes among them.

    Each is a path, a Pillow image, an array or a file's bytes. The model stays loaded for the
    next call.
    """
    return _latest(str(model) if model else None, distinctiveness, prompt).caption(*images)


@functools.lru_cache(maxsize=1)
def _latest(model: str | None, distinctiveness: float | None, prompt: str | None) -> Captioning:
    overrides = {} if distinctiveness is None else {"decode.distinctiveness": distinctiveness}
    return load_pretrained(model, overrides, prompt=prompt)
