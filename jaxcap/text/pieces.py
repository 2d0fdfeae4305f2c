"""A pretrained captioner's pieces of words, and the dialogue in which it is asked for a caption."""

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

import tokenizers

from jaxcap.base.errors import InputError
from jaxcap.text.tokenizing import SpecialIds

# SmolVLM's chat template for one image without tiles. The image stands between the two parts.
_BEFORE_THE_IMAGE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_THE_IMAGE = ("<fake_token_around_image>", "<end_of_utterance>\nAssistant:")
_PAD, _START, _END = "<|im_end|>", "<|im_start|>", "<end_of_utterance>"


class PieceTokenizer:
    """A `Tokenizer` that can spell any text. A user's text never becomes a special token."""

    def __init__(self, file: Path):
        try:
            self._pieces = tokenizers.Tokenizer.from_file(str(file))
        except Exception as error:  # The library raises nothing narrower.
            raise InputError(f"Cannot read {file} ({error}). Download it again.") from None
        added = {t.content: id_ for id_, t in self._pieces.get_added_tokens_decoder().items()}
        if missing := [token for token in (_PAD, _START, _END) if token not in added]:
            raise InputError(f"{file} has no {missing[0]}, so it is not SmolVLM's tokenizer.")
        own = [added.pop(token) for token in (_PAD, _START, _END)]
        self.special = SpecialIds(own[0], own[1], own[2], tuple(sorted(added.values())))
        self.before_the_image = self._encode(_BEFORE_THE_IMAGE)
        self._around_the_prompt = list(map(self._encode, _AFTER_THE_IMAGE))
        self._pieces.encode_special_tokens = True

    def __len__(self) -> int:
        return self._pieces.get_vocab_size()

    def tokenize(self, caption: str) -> list[int]:
        return self._encode(" " + " ".join(words)) if (words := caption.split()) else []

    def decode(self, tokens: Iterable[int]) -> str:
        kept = itertools.takewhile(lambda token: token != self.special.end, tokens)
        return self._pieces.decode(list(kept)).strip()

    def after_the_image(self, prompt: str) -> list[int]:
        """The rest of the user's turn, and the start of the model's."""
        first, last = self._around_the_prompt
        return [*first, *self._encode(prompt), *last]

    @functools.cached_property
    def spellings(self) -> list[str]:
        """Each id's text, with a space before it if it begins a word. Special ids have none."""
        return self._pieces.decode_batch([[id_] for id_ in range(len(self))])

    def _encode(self, text: str) -> list[int]:
        return self._pieces.encode(text, add_special_tokens=False).ids
