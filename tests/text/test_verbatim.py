import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcap.text.verbatim import join_words, split_verbatim, splitter
from jaxcap.text.vocabulary import Vocabulary


def test_punctuation_is_split_off_and_codes_stay_whole():
    pieces = split_verbatim('Tür "AB-12.5/x" (C++), 3,5 % - gone.')
    assert [piece.strip() for piece in pieces] == (
        ["Tür", '"', "AB-12.5/x", '"', "(", "C++", ")", ",", "3,5", "%", "-", "gone", "."]
    )


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text() | st.text(' \t\nab.,("ü-狗。「แิม'))
def test_any_caption_comes_back_as_written_but_for_its_spacing(caption):
    pieces = splitter(verbatim=True)(caption)
    vocabulary = Vocabulary.build([pieces])
    expected = " ".join(unicodedata.normalize("NFC", caption).split())
    assert vocabulary.decode(vocabulary.encode(pieces)) == expected


def test_a_model_learns_characters_and_writes_them_without_spaces():
    for verbatim, expected in {True: "3只黑狗，在跑。", False: "3 只黑狗在跑"}.items():
        words = splitter(verbatim)("3只黑狗，在跑。")
        assert {len(word.strip()) for word in words} == {1}
        assert join_words(words) == expected
