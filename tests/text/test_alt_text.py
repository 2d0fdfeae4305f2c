import pytest

from jaxcap.text.alt_text import completed, have_sure_names, without_false_pairs, without_filler


@pytest.mark.parametrize(
    ("text", "is_cut", "expected"),
    [
        ("A dog runs.", True, "A dog runs."),
        ('A sign says "Stop!"', False, 'A sign says "Stop!"'),
        ("A dog runs on grass", False, "A dog runs on grass."),
        ("A dog runs,", False, "A dog runs."),
        ("A dog runs on grass with a", True, "A dog runs on grass."),
        ("A black and white dog jum", True, "A black and white dog."),
        ("A bill of 1,000 doll", True, "A bill of 1,000."),
        ('A sign says "Wet paint he', True, 'A sign says "Wet paint".'),
        ("A dog holds the", True, "A dog holds."),
        ("A 3.5 inch disk in St. Louis and a", True, "A 3.5 inch disk in St. Louis."),
        ('A red box with the words "Salt and', True, "A red box."),
    ],
)
def test_a_sentence_is_completed(text, is_cut, expected):
    assert completed(text, is_cut) == expected


def test_a_sentence_cut_anywhere_keeps_its_start_and_gains_one_stop():
    whole = "A man in a hat, with a dog and a ball, stands on the grass near St. Louis"
    for length in range(1, len(whole) + 1):
        text = completed(whole[:length], is_cut=True)
        assert text[:-1]
        assert whole.startswith(text[:-1])
        assert completed(text, is_cut=True) == text


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A red shoe is shown in the image.", "A red shoe."),
        ("A shoe is in the center of this picture.", "A shoe."),
        ("A shoe is placed on a table.", "A shoe on a table."),
        ("A boy is jumping in the foreground.", "A boy is jumping."),
        ("A boy stands in the middle of a field.", "A boy stands in the middle of a field."),
        ("A boy is presenting in the photography club.", None),
        ("A shirt with the image of a lion.", None),
    ],
)
def test_words_about_the_image_itself_are_dropped(sentence, expected):
    assert without_filler(sentence) == (expected or sentence)


def test_names_numbers_and_quotes_need_half_of_the_candidates():
    sure = ["A Nike shoe.", "A red Nike shoe.", "A nike shoe and a T-shirt.", "A man's Nike shoe."]
    guessed = ["A Puma shoe.", 'A shoe that says "run".', "A size 9 shoe."]
    assert have_sure_names(sure + guessed) == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A pair of red, white, and blue shoes.", "A red, white, and blue shoe."),
        ("A pair of athletic shoes are on a shelf.", "An athletic shoe is on a shelf."),
        ("A pair of Flip-Flops with a logo on them.", "A Flip-Flop with a logo on it."),
        ("A pair of sandals with high heels.", "A sandal with high heels."),
        ("A pair of boots sit on a shelf.", "A boot sits on a shelf."),
        ("A pair of shorts.", "A pair of shorts."),
        ("A pair of swans are in the water.", "A pair of swans are in the water."),
    ],
)
def test_a_pair_becomes_one_shoe_if_enough_candidates_see_one(text, expected):
    singles = ["A red shoe."] * 2
    assert without_false_pairs([text] * 30 + singles) == [expected] * 30 + singles


@pytest.mark.parametrize(
    "other", ["A red shoes.", "A pair of shoe.", "A boot by another boot.", "Two shoes.", "A swan."]
)
def test_a_pair_stays_if_too_few_candidates_see_one_shoe(other):
    for pairs in (7, 30):
        candidates = ["A pair of shoes."] * pairs + [other, "A red shoe."]
        assert without_false_pairs(candidates) == candidates
