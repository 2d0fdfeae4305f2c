"""The ways in which a dataset of pairs says that nothing changed."""

import collections
import re
from collections.abc import Iterable, Sequence

from jaxcap.text.tokenizer import words_of

MOST_WORDINGS = 32
_MOST_CHARACTERS = 50

_CUE = re.compile(
    r"\bno (\w+ )?(changes?|differences?)\b|\b(unchanged|identical|not changed|n't changed)$"
    r"|\bnothing( \w+){0,2}(?<!else) (changed|changes|modified|different|happened)\b"
    r"|^(\w+ ){0,5}(is|are|remains?|remained|looks?|seems?|stays?) (\w+ )?the same( as before)?$"
    r"|^(the )?same( as before)?$"
    r"|\bkeine? (\w+ )?(ver)?(änderung|unterschied)|\bnichts .*(ge|ver)ändert|\bunverändert$"
    r"|\b(aucune?|pas de) (changement|différence)|\brien n.*changé|\binchangée?s?$"
    r"|\b(sin|ningún|ninguna|no hay|no hubo) (cambio|diferencia)|\bnada (ha )?cambi"
    r"|\b(sem|nenhuma|não há|não houve) (mudança|alteraç|diferença)|\bnada mudou"
    r"|\bnessuna? (cambiamento|modifica|differenza)|\b(niente|nulla) è cambiato"
    r"|\bgeen (verandering|verschil|wijziging)|\bniets (is )?veranderd"
    r"|\b(brak|bez|nie ma) zmian|\bnic się nie zmieniło|\b(değişiklik|fark) yok"
    r"|\b(нет|без) изменений|\bизменений нет|\bничего не изменилось|\bلا يوجد تغيير"
    r"|(没 有|沒 有|没|无|無|未)( 发 生| 任 何| 明 显)* (变 化|變 化|改 变|区 别)"
    r"|変 化 (は |が )?(な し|な い|あ り ま せ ん)|\b변화(가|는)? ?없"
)
# As in "no change to the roof, but a car has appeared".
_SECOND_CLAUSE = re.compile(
    r"[,;，、]\s*\w|\.\s+\w|\b(and|but|except|only|while|besides|apart|other|aber|außer|mais|sauf"
    r"|pero|excepto|mas|ma|maar|ale|но|кроме)\b|但|除",
    re.IGNORECASE,
)


def says_no_change(caption: str) -> bool:
    """Whether a caption is one of the usual short ways to say so, in a dozen languages."""
    if len(caption) > _MOST_CHARACTERS or _SECOND_CLAUSE.search(caption):
        return False
    return bool(_CUE.search(" ".join(words_of(caption))))


def no_change_wordings(
    pairs: Iterable[tuple[Sequence[str], bool | None]], stated: str | None = None
) -> list[str]:
    """The captions that mostly describe unchanged pairs, the commonest first.

    Args:
      pairs: Each pair's captions, and whether it is unchanged. Where that is unknown, it is so if
        a caption says so. Its other captions are then more ways to say it.
      stated: A wording that the user has named.
    """
    named = words_of(stated) if stated else None
    uses, of_unchanged = collections.Counter[str](), collections.Counter[str]()
    is_plain: dict[str, bool] = {}
    certain: set[str] = set()
    for captions, is_unchanged in pairs:
        own = dict.fromkeys(filter(str.strip, captions)).keys()
        for caption in own - is_plain.keys():
            is_plain[caption] = says_no_change(caption) or bool(
                named and words_of(caption) == named
            )
        uses.update(own)
        if is_unchanged or (is_unchanged is None and any(map(is_plain.get, own))):
            of_unchanged.update(own)
            certain.update(caption for caption in own if is_unchanged or is_plain[caption])
    # One person may see a change where another sees none, so a lone use proves nothing.
    found = [
        caption
        for caption, count in of_unchanged.most_common()
        if 2 * count > uses[caption] and (caption in certain or count > 1)
    ]
    return [stated] if stated and not found else found[:MOST_WORDINGS]
