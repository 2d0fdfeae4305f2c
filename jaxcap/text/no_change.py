"""The ways in which a dataset of pairs says that nothing changed."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxcap.text.tokenizer import words_of
from jaxcap.text.unspaced import has_unspaced

MOST_WORDINGS = 32
_MOST_CHARACTERS = 70

# An English caption must be about the whole scene, so it may hold no other words than these.
_NEGATIONS = {"no", "not", "n't", "nothing"}
_OF_CHANGE = {"change", "changes", "changed", "difference", "differences", "different"}
_OF_CHANGE |= {"modified", "happened", "new"}
_OF_SAMENESS = {"same", "identical", "unchanged"}
_NEUTRAL = re.compile(
    r"there|it|they|everything|anything|any|all|both|two|the|these|this|'s|as|at|in|between|before"
    r"|(scene|image|photo|picture|view|area)s?|is|are|was|were|has|have|did|can|be|been|made"
    r"|(remain|look|seem|appear|stay)(s|ed)?|to|occurred|detected|found|observed|seen|visible"
    r"|noticeable|significant|obvious|major|apparent|almost|exactly|virtually|still"
)
# In other languages, a caption counts if it is hardly longer than one of these phrases.
_PHRASE = re.compile(
    r"\bkeine? (\w+ )?(ver)?(änderung|unterschied)|\bnichts .*(ge|ver)ändert|^unverändert$"
    r"|\b(aucune?|pas de) (changement|différence)|\brien n.*changé|^inchangé$"
    r"|\b(sin|ningún|ninguna|no hay|no hubo) (cambio|diferencia)|\bnada (ha )?cambi"
    r"|\b(sem|nenhuma|não há|não houve) (mudança|alteraç|diferença)|\bnada mudou"
    r"|\bnessuna? (cambiamento|modifica|differenza)|\b(niente|nulla) è cambiato"
    r"|\bgeen (verandering|verschil|wijziging)|\bniets (is )?veranderd"
    r"|\b(brak|bez|nie ma) zmian|\bnic się nie zmieniło|\b(değişiklik|fark) yok"
    r"|\b(нет|без) изменений|\bизменений нет|\bничего не изменилось|\bلا يوجد تغيير"
    r"|(没 有|沒 有|没|无|無|未)( 发 生| 任 何| 明 显)* (变 化|變 化|改 变|区 别)"
    r"|変 化 (は |が )?(な し|な い|あ り ま せ ん)|\b변화(가|는)? ?없"
)
_MOST_WORDS, _MOST_UNSPACED = 5, 10


class Pair(NamedTuple):
    captions: Sequence[str]
    is_unchanged: bool | None = None  # If the dataset labels it.
    is_identical: bool = False  # Its two images are one file, perhaps by mistake.


def says_no_change(caption: str) -> bool:
    """Whether a caption is one of the usual short ways to say so, in a dozen languages."""
    if len(caption) > _MOST_CHARACTERS or re.search(r"[,;，、]\s*\w", caption):
        return False
    words = words_of(caption)
    if cues := {word for word in words if not _NEUTRAL.fullmatch(word)}:
        is_denied_change = cues & _NEGATIONS and cues & _OF_CHANGE
        if cues <= _OF_SAMENESS or (is_denied_change and cues <= _NEGATIONS | _OF_CHANGE):
            return True
    most = _MOST_UNSPACED if has_unspaced(caption) else _MOST_WORDS
    return len(words) <= most and bool(_PHRASE.search(" ".join(words)))


def no_change_wordings(pairs: Iterable[Pair], stated: str | None = None) -> list[str]:
    """The captions that mostly describe unchanged pairs, the commonest first.

    A pair without a label is unchanged if it is identical or if a caption says so. Its other
    captions are then more ways to say it. A wording that the user has `stated` comes first, and
    takes the place of the usual phrases.
    """
    named = words_of(stated) if stated else None
    uses, of_unchanged = collections.Counter[str](), collections.Counter[str]()
    says_so: dict[str, bool] = {}
    certain: set[str] = set()
    for captions, label, is_identical in pairs:
        own = dict.fromkeys(filter(str.strip, captions)).keys()
        for caption in own - says_so.keys():
            says_so[caption] = words_of(caption) == named if named else says_no_change(caption)
        uses.update(own)
        if label or (label is None and (is_identical or any(map(says_so.get, own)))):
            of_unchanged.update(own)
            certain.update(caption for caption in own if label or says_so[caption])
    # One person may see a change where another sees none, so a lone use proves nothing.
    found = [
        caption
        for caption, count in of_unchanged.most_common()
        if 2 * count > uses[caption] and (caption in certain or count > 1)
    ]
    if stated:
        found = [stated, *(caption for caption in found if caption != stated)]
    return found[:MOST_WORDINGS]
