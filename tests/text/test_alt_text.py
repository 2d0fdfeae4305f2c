import pytest

from jaxcap.text.alt_text import completed, have_sure_names, without_filler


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
