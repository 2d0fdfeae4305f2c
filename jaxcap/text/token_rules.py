"""The kinds of token. At each place in a caption, the kind with the longest match wins.

The patterns read a caption's outline (see `outline`). They describe how pycocoevalcap's Java
tokenizer was seen to behave, oddities included, since published scores depend on it.
"""

import functools
import re
import unicodedata
from collections.abc import Callable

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

# Stand-ins for whole classes of characters beyond ASCII. With them the tokenizer's patterns stay
# short and compile at once.
LETTER = "é"
MARK = "\u0301"
DIGIT = "\u0660"
SYMBOL = "§"
HYPHEN = "\u2010"
SMALL_DIGIT = "²"
IGNORED = "\0"

_STAND_INS = {
    character: stand_in
    for characters, stand_in in [
        ("\t\n\v\f\r\x85\u2028\u2029", " "),
        ("\u058a\u2010\u2011", HYPHEN),
        ("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", SMALL_DIGIT),
        ("\x92’", "’"),
        ("\x91‘‛", "‘"),
        ("\x93\x94“”„‚‟«»‹›", "“"),
        ("\x80", SYMBOL),
    ]
    for character in characters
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


def _blocks(*ranges: str) -> str:
    return f"[{''.join(ranges)}]"


# The Java tokenizer knows these marks and symbols, and drops the others as it would a space.
_KNOWN_MARKS = _blocks(
    "\u02c2-\u036f\u0375\u0384\u0385\u03f6\u0483-\u0487\u055a-\u055f",
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7",  # Hebrew
    "\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06fe\u070f-\u07b0\u07eb-\u07f3",  # Arabic to N'Ko
    "\u0900-\u0903\u093c-\u094e\u0951-\u0955\u0962\u0963",  # Devanagari
    "\u0981-\u09e3\u0a01-\u0a4f\u0a81-\u0acf",  # Bengali, Gurmukhi, Gujarati
    "\u0b82\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d48",  # Tamil, Telugu, Malayalam
    "\u0e31-\u0e3a\u0e47-\u0e4e\u0eb1-\u0ecd",  # Thai, Lao
)
_KNOWN_SYMBOLS = _blocks(
    "\xa1-\xf7\u037e\u0387\u0589\u05be-\u05c6\u05f3\u05f4\u0600-\u0603\u0606-\u060c\u0614",
    "\u061b\u061e\u061f\u066a\u066d\u06d4\u0700-\u070d\u07f6-\u07f8\u0964\u0965\u0e3f\u0e4f\u1fbd",
    "\u2016\u2017\u2020-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044\u207a-\u208e",
    "\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff",  # Currencies, arrows, shapes
    "\u3001\u3002\u3012\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6",  # East Asian punctuation
)


def outline(text: str) -> str:
    """The text with stand-ins for the characters beyond printable ASCII, and of the same length."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(map(_stand_in, text))


@functools.lru_cache(maxsize=2**16)
def _stand_in(character: str) -> str:
    if " " <= character <= "~":
        return character
    if character in _STAND_INS:
        return _STAND_INS[character]
    if character > "\uffff":  # Emoji, among others.
        return IGNORED
    if character.isalpha():
        return LETTER
    if character.isdecimal():
        return DIGIT
    if re.match(_KNOWN_MARKS, character):
        return MARK
    if re.match(_KNOWN_SYMBOLS, character):
        return SYMBOL
    return "\xa0" if unicodedata.category(character) == "Zs" else IGNORED
