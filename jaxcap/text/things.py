"""The things that English captions name, and the one that sets a view apart from another."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxcap.text.tokenizer import words_of

_DETERMINERS = "a|an|two|three|four|several|some"
COLOURS = (
    "beige|black|blue|brown|cyan|dark|gold|gray|green|grey|light|orange|pink|purple|red|silver"
    "|teal|white|yellow"
)
_ADJECTIVES = (
    f"{COLOURS}|circular|clear|colorful|cozy|large|modern|plain|rectangular|round|shiny|small"
    "|smooth|tall|vibrant|wooden"
)
_ENDS_A_THING = (
    "a|an|the|and|or|but|is|are|was|has|have|can be|that|which|who|it|its|his|her|their|there"
    "|above|across|against|along|among|around|as|at|atop|behind|below|beside|between|by|down|for"
    "|from|in|inside|into|near|next|off|on|out|outside|over|through|to|under|up|while|with|of"
    "|(?:drive|float|hang|hold|lay|lean|lie|look|rest|ride|run|show|sit|stand|walk|wear)s"
    "|consists|contains|depicts|displays|features|flies|held|made"
)
# After a thing's first word, most words in -ing and -ed begin what it does.
_IS_A_VERB = (
    r"(?!(?:build|paint|ceil|cloth|cutt|park|din|str|r|w|sw)ing\b)\w+ing"
    r"|(?!(?:r|b|color|strip|shap)ed\b)\w+ed"
)
_FIRST = rf"(?!(?:{_ENDS_A_THING})\b)[\w'-]+"
_NOUN = rf"(?:(?:{_ADJECTIVES})(?:,| and) )*{_FIRST}(?: (?!(?:{_IS_A_VERB})\b){_FIRST})*"
_THING = re.compile(
    rf"\b(?:{_DETERMINERS}) (?P<noun>{_NOUN}(?: of {_NOUN})?)"
    rf"(?P<clothes>(?: is)? (?:in|wearing) (?:an? )?(?=(?:{COLOURS})\b){_NOUN})?"
)
_NO_THINGS = """
    background close close-up closeup color colour foreground image photo photograph picture scene
    screenshot shot view
"""
# What things stand on or in, and words that name nothing in particular.
_SETTINGS = """
    area bathroom bedroom corridor counter countertop field floor ground hallway highway kitchen
    landscape lawn office path road room setting sidewalk sky space street surface wall
"""
_VAGUE = {"item", "object", "pattern", "text"}
_FURNITURE = {"desk", "table"}  # Often a setting, and sometimes the thing that changed.
SETTINGS = frozenset(_SETTINGS.split())
_PEOPLE = {"boy", "girl", "man", "men", "people", "person", "woman", "women"}
_SUBJECT_BONUS = 2.0
_CONTRAST = 0.7
_LEAST_SHARE = 0.25
_LEAST_SUPPORT = 0.35  # A word that fewer captions use is more likely wrong than helpful.


class Thing(NamedTuple):
    phrase: str  # Such as "a man in a dark coat".
    noun: str  # Such as "man".


def things_in(caption: str) -> list[Thing]:
    text, found, end = caption[:1].lower() + caption[1:], [], 0
    while match := _THING.search(text, end):
        noun, end = match["noun"].lower().split()[-1], match.end("noun")
        if noun in _PEOPLE and match["clothes"] and not _is_no_thing(match["clothes"], SETTINGS):
            end = match.end()
        if not _is_no_thing(noun):
            phrase = text[match.start() : end].replace(" color ", " ")
            phrase = re.sub(r"(?: is)? wearing | is in ", " in ", phrase)
            found.append(Thing(phrase, "person" if noun in _PEOPLE else noun))
    return found


def _is_no_thing(phrase: str, others: Iterable[str] = ()) -> bool:
    return phrase.split()[-1] in (*_NO_THINGS.split(), *_ADJECTIVES.split("|"), *others)


def sets_apart(thing: Thing, captions: Sequence[str], others: Sequence[str]) -> bool:
    """Whether `captions` are sure of the thing, or of its colour, and `others` are not."""
    colours = re.findall(rf"\b(?:{COLOURS})\b", thing.phrase.partition(" in ")[0])
    shares = ((_share(word, captions), _share(word, others)) for word in (thing.noun, *colours))
    return any(own >= _LEAST_SHARE and other <= own / 2 for own, other in shares)


def _share(noun: str, captions: Sequence[str]) -> float:
    names = [noun in (*words_of(each), *(t.noun for t in things_in(each))) for each in captions]
    return sum(names) / max(len(names), 1)


def telling_thing(captions: Sequence[str], others: Sequence[str] = ()) -> Thing | None:
    """The thing that most `captions` name, above all as their subject, and that `others` lack."""
    votes = collections.defaultdict[str, float](float)
    for caption in captions:
        for place, (_, noun) in enumerate(things_in(caption)):
            votes[noun] += 1 if place else _SUBJECT_BONUS

    def merit(noun: str) -> float:
        weight = (
            0.1 if noun in SETTINGS else 0.2 if noun in _FURNITURE else 0.4 if noun in _VAGUE else 1
        )
        return weight * votes[noun] * (1 - _CONTRAST * _share(noun, others))

    return _best_worded(max(votes, key=merit), captions) if votes else None


def landmark(before: Sequence[str], after: Sequence[str], changed: Sequence[Thing]) -> Thing | None:
    """A thing that the captions of both views are sure of, apart from those that `changed`."""
    taken = {word for each in changed for word in (each.noun, *words_of(each.phrase))}
    nouns = {thing.noun for caption in before for thing in things_in(caption)}
    shares = {
        noun: min(_share(noun, before), _share(noun, after))
        for noun in sorted(nouns - taken - SETTINGS - _VAGUE)
    }
    if max(shares.values(), default=0) < _LEAST_SUPPORT:
        return None
    return _best_worded(max(shares, key=shares.__getitem__), [*before, *after])


def _best_worded(noun: str, captions: Sequence[str]) -> Thing:
    """Of the captions' ways to name it, the one whose words are best confirmed."""
    things = [thing for each in captions for thing in things_in(each) if thing.noun == noun]
    within, overall = _rates([thing.phrase for thing in things]), _rates(captions)

    def merit(thing: Thing) -> float:
        words = set(words_of(thing.phrase))
        return sum(max(within[word], overall[word]) - _LEAST_SUPPORT for word in sorted(words))

    return max(things, key=merit)


def _rates(texts: Sequence[str]) -> dict[str, float]:
    counts = collections.Counter(word for text in texts for word in set(words_of(text)))
    return collections.defaultdict(float, {word: n / len(texts) for word, n in counts.items()})
