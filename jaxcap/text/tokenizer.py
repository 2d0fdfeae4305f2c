"""The Penn Treebank tokenization that caption benchmarks are scored with, without Java."""

import re

from jaxcap.text.characters import outline, respell
from jaxcap.text.token_rules import ABBREVIATIONS, FUSED_WORDS, longest_token

# Brackets are missing on purpose: pycocoevalcap means to drop them too, but they survive there.
_PUNCTUATION = frozenset(["", "'", "''", "`", "``", ".", "...", "?", "!", ",", ":", ";", "-", "--"])

# Nearly every caption is mostly bare words, which need none of the rules.
_BARE_WORDS = re.compile(r"(?: *[A-Za-z]+,?(?= |$))* *")
_LAST_WORD = re.compile(r"(?:([A-Za-z]{2,}))?\. *")


def tokenize(caption: str) -> list[str]:
    """The caption's lower-case tokens without punctuation, as pycocoevalcap's tokenizer gives them.

    >>> tokenize("The dog's owner can't find a T-shirt.")
    ['the', 'dog', "'s", 'owner', 'ca', "n't", 'find', 'a', 't-shirt']
    """
    shapes = outline(caption)
    tokens: list[str] = []
    position = 0
    while position < len(caption):
        if bare := _BARE_WORDS.match(shapes, position):
            tokens += shapes[position : bare.end()].replace(",", "").lower().split()
            position = bare.end()
        if position == len(caption):
            break
        if last := _LAST_WORD.fullmatch(shapes, position):
            word = (last[1] or "").lower()
            if word not in ABBREVIATIONS:
                tokens += word.split()
                break
        end, spell = longest_token(shapes, position)
        token = respell(spell(caption[position:end])).lower()
        if token not in _PUNCTUATION:
            tokens.append(token)
        position = end
    if FUSED_WORDS.keys().isdisjoint(tokens):
        return tokens
    return [part for token in tokens for part in FUSED_WORDS.get(token, [token])]
