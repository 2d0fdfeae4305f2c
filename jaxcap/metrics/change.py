"""Whether a caption is right about a change whose truth is known.

Captions are read by their key words, which cover the generator's templates and the usual wording
of CLEVR-Change and CLEVR-DC. A `change` is one value of "pairs" in `scenes.json`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jaxcap.scenes.scene import SYNONYMS

# Word → (attribute, value).
_MEANINGS = {
    word: (attribute, value)
    for attribute, values in SYNONYMS.items()
    for value, words in values.items()
    for word in words
} | {"metallic": ("material", "metal"), "grey": ("color", "gray")}

_NOUNS = {"thing", "object"} | {word for word in _MEANINGS if _MEANINGS[word][0] == "shape"}

_ATTRIBUTE = rf"(?:{'|'.join(_MEANINGS)})\b"

_THAT_IS = re.compile(rf"(?:that|which) (?:is|was)(?:(?: and)? {_ATTRIBUTE})+")

# As in "turned red" or "changed from rubber to metal".
_BECOMING = re.compile(
    r"\b(?:changed|changes|turned|turns|became|becomes|become|is now)"
    r"(?: (?:its )?(?:color|colour|material|texture))?"
    r"(?: from (?P<old>\w+))?(?: to| into)?(?: an?)?"
    rf"(?P<new>(?:(?: and)? {_ATTRIBUTE})+)"
)

_PLACE = "(location|position|place)"
_CUES = {
    "color": r"(changed|different) (its )?colou?r",
    "material": r"(changed|different) (its )?(material|texture)",
    "add": rf"added|appeared|appears(?! to)|newly placed|been placed|a new(?! {_PLACE})",
    "drop": r"disappeared|disappears|missing|gone|removed|vanished|no longer",
    "move": rf"moved|moves|relocated|(different|another|new|its|changed) {_PLACE}",
    "distractor": (
        r"no (changes?|differences?)|nothing|identical|unchanged|not changed"
        r"|the same(?! (size|colou?r|material|shape))"  # Those only compare two objects.
    ),
}


def has_right_type(tokens: Sequence[str], change: Mapping[str, Any]) -> bool:
    """Whether the caption states the true type of change, and no other."""
    text = " ".join(tokens)
    stated = {kind for kind, cue in _CUES.items() if re.search(rf"\b({cue})\b", text)}
    stated |= {attribute for attribute, _ in _states(tokens, "new")} & {"color", "material"}
    return stated == {change["type"]}


def has_right_object(tokens: Sequence[str], change: Mapping[str, Any]) -> bool | None:
    """Whether the caption names the changed object and gives it only true attributes.

    The subject must fit the object as it was, or as it is if it was added; a new colour or
    material must fit it as it is. None means that no changed object is known, so that the pair
    does not count.
    """
    states = change.get("object") or {}
    before, after = states.get("before"), states.get("after")
    if change["type"] == "distractor" or not (before or after):
        return None
    subject = _subject_attributes(tokens)
    return (
        bool(subject)
        and _fits(subject, before or after)
        and _fits(_states(tokens, "old"), before)
        and _fits(_states(tokens, "new"), after)
    )


def _subject_attributes(tokens: Sequence[str]) -> list[tuple[str, str]]:
    """The attributes in the first noun phrase, or in a "that is" after it.

    Later ones describe landmarks.
    """
    for place, token in enumerate(tokens):
        if token in _NOUNS:
            clause = _THAT_IS.match(" ".join(tokens[place + 1 :]))
            words = [*tokens[: place + 1], *(clause[0].split() if clause else ())]
            return [_MEANINGS[word] for word in words if word in _MEANINGS]
    return []


def _states(tokens: Sequence[str], which: str) -> list[tuple[str, str]]:
    """The attributes that the object is said to change from ("old") or to ("new")."""
    phrases = [match[which] or "" for match in _BECOMING.finditer(" ".join(tokens))]
    return [_MEANINGS[word] for phrase in phrases for word in phrase.split() if word in _MEANINGS]


def _fits(attributes: Sequence[tuple[str, str]], state: Mapping[str, Any] | None) -> bool:
    return all(state is not None and state.get(name) == value for name, value in attributes)
