import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcap.text.verbatim import split_verbatim
from jaxcap.text.vocabulary import Vocabulary


def test_punctuation_is_split_off_and_codes_stay_whole():
    pieces = split_verbatim('Tür "AB-12.5/x" (C++), 3,5 % - gone.')
    assert [piece.strip() for piece in pieces] == (
        ["Tür", '"', "AB-12.5/x", '"', "(", "C++", ")", ",", "3,5", "%", "-", "gone", "."]
    )


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text() | st.text(' \t\nab.,("ü-'))
def test_any_caption_comes_back_as_written_but_for_its_spacing(caption):
    pieces = split_verbatim(caption)
    vocabulary = Vocabulary.build([pieces])
    expected = " ".join(unicodedata.normalize("NFC", caption).split())
    assert vocabulary.decode(vocabulary.encode(pieces)) == expected
