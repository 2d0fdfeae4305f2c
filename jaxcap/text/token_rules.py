"""The kinds of token. At each place in a caption, the kind with the longest match wins.

The patterns read a caption's outline (see `characters`). They describe how pycocoevalcap's Java
tokenizer was seen to behave, oddities included, since published scores depend on it.
"""

import functools
import re
from collections.abc import Callable

from jaxcap.text.characters import DIGIT, HYPHEN, LETTER, MARK, SMALL_DIGIT, SYMBOL

Spelling = Callable[[str], str]

# Some rules read on to the next space. A bound keeps a long text without spaces from stalling them.
_LONGEST_TOKEN = 500

FUSED_WORDS = {
    "cannot": ["can", "not"],
    "gimme": ["gim", "me"],
    "gonna": ["gon", "na"],
    "gotta": ["got", "ta"],
    "lemme": ["lem", "me"],
    "wanna": ["wan", "na"],
}

# Abbreviations keep their full stop. These usually stand before a name...
_TITLES = """
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs
    elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mfg mlle mme mr mrs ms msgr mt
    mtg natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas
    vs wm
"""
# ...these may end a sentence...
_SUFFIXES = """
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec
    ed.d esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich
    minn mo mon mont neb nev nov oct okla penn ph.d plc ppte ppty pte ptes pty ptys rd rt sep sept
    seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis wisc wyo
"""
# ...these are ordinary words unless they have a capital...
_STATES = "ark az del ill la mass miss ore pa tex wash"
# ...and these unless a number follows.
_COUNTERS = "art ca fig figs no nos op pp prop"
ABBREVIATIONS = frozenset(f"{_TITLES} {_SUFFIXES} {_STATES}".split())

# Before one of these with a capital, the full stop after a single letter ends a sentence.
_SENTENCE_OPENERS = """
    a about according additionally after an as at but earlier he her here however if in it last
    many more mr. ms. now once one other our she since so some such that the their then there these
    they this we what when while yet you
"""
_FILE_TYPES = """
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl
    png ppt ps py sql tar txt wav x xml zip
"""
_SYMBOL_NAMES = {
    **{"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"},
    **{"¢": "cents", "£": "#", "€": "$", "\x80": "$", "₠": "$", "¤": "$"},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
}
_QUOTES = {
    ord(curly): straight
    for straight, kinds in {"`": "‘‛‹\x91", "'": "’›\x92", "``": "“«\x93", "''": "”»\x94"}.items()
    for curly in kinds
}


def _any_case(words: str) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(words.split(), key=len, reverse=True)))})"


def _capitalised(words: str) -> str:
    return f"(?=[A-Z]){_any_case(words)}"


def _as_written(text: str) -> str:
    return text


def _dropped(text: str) -> str:
    return ""


def _straight_quotes(text: str) -> str:
    return text.replace("&apos;", "'").translate(_QUOTES)


def _named_symbol(text: str) -> str:
    return _SYMBOL_NAMES.get(text, text)


def _named_parentheses(text: str) -> str:
    return text.replace("(", _named_symbol("(")).replace(")", _named_symbol(")"))


def _unescaped(text: str) -> str:
    return text.lower().replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")


@functools.cache
def _rules() -> list[tuple[re.Pattern[str], Spelling]]:
    """Patterns with their spellings. Of two equally long matches, the earlier rule wins.

    Where a pattern has a group, the group is the token. The rest of the match counts towards its
    length, and is then read again.
    """
    letter, digit = f"[A-Za-z{LETTER}]", f"[0-9{DIGIT}]"
    alphanumeric = f"[A-Za-z{LETTER}0-9{DIGIT}]"
    space, boundary = "[ \xa0]", "(?:[ \xa0]|$)"
    apostrophe = "(?:['’]|&apos;)"
    inner_apostrophe = "(?:['’`‘]|&apos;)"

    syllables = f"[A-Za-z{LETTER}{MARK}][A-Za-z{LETTER}{MARK}0-9{DIGIT}]*"
    word = f"{syllables}(?:[.!?]{syllables})*"
    clitic = f"{apostrophe}(?i:[smd]|re|ve|ll)"
    negation = f"[nN]{inner_apostrophe}[tT]"
    part = f"(?:[dDoOlL]{inner_apostrophe}{alphanumeric})?{alphanumeric}+"
    compound = f"{part}(?:[-_{HYPHEN}]{part})*"
    initials = r"[A-Za-z](?:\.[A-Za-z])+"
    dotted_compound = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{initials}\.|[A-Za-z0-9]+))+"
    company = "[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
    slash_part = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
    tag_name = "[A-Za-z][A-Za-z0-9_:.-]*"
    attribute = f"""{tag_name}(?: *= *(?:"[^"]*"|'[^']*'))?"""
    url_path = r'[^ "<>|()]+[^ "<>|.!?(){},-]'
    host_part = r"""[^ "'`<>|.!?(){},-_$]+"""
    mail_part = '[^ \xa0"<>|(){}.]+'
    tag = f"<(?:{tag_name}(?: +{attribute})* */?|/{tag_name}|[!?][A-Za-z-][^>]*) *>"
    opener = f"(?:{_capitalised(_SENTENCE_OPENERS)}|{tag})"

    rules: list[tuple[str, Spelling]] = [
        (r"(?i:c\+\+|[cf]#)", _as_written),
        ("(?i:('t)(?:is|was))", _as_written),
        (tag, _as_written),
        ("&(?i:amp|lt|gt);", _unescaped),
        ("&(?:quot|apos|nbsp|mdash|ndash);", _dropped),
        ("&#[0-9]+;", _as_written),
        # Words, and the contractions that are split from them.
        (f"({word}){clitic}", _as_written),
        (f"([A-Za-z]*[A-MO-Za-mo-z]){negation}", _as_written),
        (word, _as_written),
        # Words that keep their apostrophe.
        (f"{apostrophe}(?i:n{apostrophe}|em|till?|cause|[2-9]0s)", _as_written),
        (f"('[nN]){boundary}", _as_written),
        ("’[nN]", _as_written),
        (f"({apostrophe}[0-9][0-9]){boundary}", _as_written),
        (f"(?i:dunkin|somethin|ol|[ldj]){apostrophe}", _as_written),
        (f"([yY]{apostrophe}){letter}", _as_written),
        (f"[A-HJ-XZn]{inner_apostrophe}{letter}{{2,}}", _as_written),
        (f"{letter}+[aeiouyAEIOUY]{inner_apostrophe}[aeiouA-Z]{letter}*", _as_written),
        (_any_case("c'mon cont'd. e'er ev'ry li'l nat'l nor'easter s'mores"), _as_written),
        (f"[oO]{inner_apostrophe}[oO]", _as_written),
        # Addresses.
        (f"(?i:https?)://{url_path}", _as_written),
        (rf'(?i:www)\.(?:[^ "<>|.!?(){{}},]+\.)+[A-Za-z]{{2,4}}(?:/{url_path})?', _as_written),
        (rf"(?:{host_part}\.)+(?i:com|net|org|edu)(?:/{url_path})?", _as_written),
        (rf'<?[A-Za-z0-9][^ \xa0"<>|(){{}}]*@(?:{mail_part}\.)*{mail_part}>?', _as_written),
        (f"@[A-Za-z_][A-Za-z_0-9]*|#[A-Za-z{LETTER}{MARK}]+", _as_written),
        (f"({clitic}|{negation})(?:[^A-Za-z]|$)", _straight_quotes),
        # Numbers.
        (f"{digit}{{1,2}}[-/]{digit}{{1,2}}[-/]{digit}{{2,4}}", _as_written),
        (f"[-+]?(?:{digit}*(?:[.:,]{digit}+)+|{digit}+)", _as_written),
        (f"{SMALL_DIGIT}+", _as_written),
        (rf"(?:{digit}{{1,4}}[- \xa0])?{digit}{{1,4}}\\?/{digit}{{1,4}}", _as_written),
        ("(?i:-[lr][rsc]b-|anti-|pro-)", _as_written),
        (rf"{slash_part}(?:\\?/{slash_part}){{1,2}}", _as_written),
        (r"[A-Z]*\$", _as_written),
        # Abbreviations.
        (rf"((?:{_any_case(_SUFFIXES)}|{_capitalised(_STATES)})\.)(?:..|.?$)", _as_written),
        (rf"([A-Za-z])\.(?:{space}+{opener}{boundary}|{space}*$)", _as_written),
        (rf"(?:{_any_case(_TITLES)}|{initials}|[A-Za-z])\.", _as_written),
        (rf"({_any_case(_COUNTERS)}\.){space}?{digit}", _as_written),
        (
            rf"({alphanumeric}+(?:\.{alphanumeric}+)*\.{_any_case(_FILE_TYPES)})(?:[ .?!,]|$)",
            _as_written,
        ),
        *[(rf"({stem}\.)[,;:]", _as_written) for stem in (word, compound, dotted_compound)],
        (
            r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0]){1,2})"
            r"[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
            _named_parentheses,
        ),
        (dotted_compound, _as_written),
        (compound, _as_written),
        (company, _unescaped),
        # Faces, and runs of punctuation.
        (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])(?:[^A-Za-z0-9]|$)", _named_parentheses),
        (r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)", _named_parentheses),
        (r"-{5,}|[?!]+|\*+|(?:\\\*)+|_+|@+|#+|<<|>>", _as_written),
        (r"-{2,4}|\.{3,5}|\.(?: \.){2,4}|''", _dropped),
        ("[`‘’“]{1,2}", _straight_quotes),
        (rf"[][(){{}}%&+/<=>\\^|~{SYMBOL}]", _named_symbol),
        # A curly apostrophe starts a contraction even if more letters follow.
        ("(?:’|&apos;)(?i:[smd]|re|ve|ll)", _straight_quotes),
    ]
    return [(re.compile(pattern), spelling) for pattern, spelling in rules]


def longest_token(shapes: str, start: int) -> tuple[int, Spelling]:
    """Where the token at `start` of an outline ends, and how to spell it."""
    reach, end, horizon = start, start + 1, start + _LONGEST_TOKEN
    chosen: Spelling = _dropped
    for pattern, spelling in _rules():
        if (match := pattern.match(shapes, start, horizon)) and match.end() > reach:
            reach, end, chosen = match.end(), match.end(pattern.groups), spelling
    return end, chosen
