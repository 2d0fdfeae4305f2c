"""The Penn Treebank tokenization that caption benchmarks are scored with, without Java."""

import re
import unicodedata
from collections.abc import Iterator

from jaxcap.text.token_rules import ABBREVIATIONS, FUSED_WORDS, longest_token, outline
from jaxcap.text.unspaced import has_unspaced, is_character, split_characters

# Brackets are missing on purpose: pycocoevalcap means to drop them too, but they survive there.
_PUNCTUATION = frozenset(["", "'", "''", "`", "``", ".", "...", "?", "!", ",", ":", ";", "-", "--"])

# Most captions are bare words, commas and a full stop, which need none of the rules.
_BARE_WORDS = re.compile(r"(?: *+[A-Za-z]++,?(?= |$))* *")
_BARE_CAPTION = re.compile(r"((?:[A-Za-z]++,? ++| ++)*([A-Za-z]*+))(?:(?<!\b[A-Za-z])\. *)?")


def tokenize(caption: str) -> list[str]:
    """The caption's lower-case tokens without punctuation, as pycocoevalcap's tokenizer gives them.

    Scripts without spaces differ on purpose: each of their characters is a token. The two can also
    differ on unusual whitespace, soft hyphens, a few abbreviations and contractions (a final `No.`,
    `MFG.`, `gonna's`), a capital sigma before a hyphen, recent Unicode letters, and tokens of over
    500 characters.

    >>> tokenize("The dog's owner can't find a T-shirt.")
    ['the', 'dog', "'s", 'owner', 'ca', "n't", 'find', 'a', 't-shirt']
    """
    if not has_unspaced(caption):
        return treebank_tokens(caption)
    return [
        token
        for part in split_characters(caption)
        for token in ([part] if is_character(part) else treebank_tokens(part))
        # The Treebank's rules keep East Asian punctuation, which unrelated captions would share.
        if len(token) > 1 or token.isascii() or unicodedata.category(token)[0] != "P"
    ]


def treebank_tokens(caption: str) -> list[str]:
    """As `tokenize`, but it splits no script by characters."""
    bare = _BARE_CAPTION.fullmatch(caption)
    if bare and bare[2].lower() not in ABBREVIATIONS:
        tokens = _split_bare_words(bare[1])
    else:
        tokens = list(_scan(caption.replace("\N{SOFT HYPHEN}", "")))
    if FUSED_WORDS.keys().isdisjoint(tokens):
        return tokens
    return [part for token in tokens for part in FUSED_WORDS.get(token, [token])]


def words_of(caption: str) -> list[str]:
    """The tokens that vocabularies and scores use, in which an accent has one spelling (NFC)."""
    return tokenize(unicodedata.normalize("NFC", caption))


def _scan(caption: str) -> Iterator[str]:
    shapes = outline(caption)
    position = 0
    while position < len(caption):
        if (bare := _BARE_WORDS.match(shapes, position)) and bare[0]:
            yield from _split_bare_words(bare[0])
            position = bare.end()
            continue
        end, spell = longest_token(shapes, position)
        # A token such as "1 1/2" holds together by a no-break space.
        token = re.sub(r"\s", "\xa0", spell(caption[position:end]).lower())
        if token not in _PUNCTUATION:
            yield token
        position = end


def _split_bare_words(text: str) -> list[str]:
    return text.replace(",", "").lower().split()
