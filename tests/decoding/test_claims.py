import pytest

from jaxcap.decoding.claims import are_doubtful, claims_of
from jaxcap.decoding.consensus import Sentence


def is_doubtful(text, times, plain, others=(), size=32):
    """Of `size` candidates, in which the plain caption fills the rest."""
    texts = [*[text] * times, *others]
    texts += [plain] * (size - len(texts))
    return are_doubtful([Sentence(each, 0.1) for each in texts], Sentence(plain, 0.1))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A red shoe with white laces.", {("white", "laces")}),
        ("A shoe with blue and pink laces.", {("blue", "laces"), ("pink", "laces")}),
        ("A shoe with red, grey, and gold trim.", {(c, "trim") for c in ("red", "grey", "gold")}),
        ("A man in a Black color T-shirt.", {("black", "t-shirt")}),
        ("A pair of red and white shoes.", set()),
        ("Two black dogs on a white background.", set()),
        ("A shoe that is red in color.", set()),
        ("A shoe in red and white.", set()),
        ("A tired dog.", set()),
        ("", set()),
    ],
)
def test_coloured_details_are_those_after_the_subject(text, expected):
    assert claims_of(text).coloured_details == expected


@pytest.mark.parametrize(("times", "expected"), [(1, True), (3, True), (4, False)])
def test_a_colour_and_a_part_must_be_confirmed_together(times, expected):
    apart = ["A red shoe with a white sole.", "A red shoe with laces."] * 5
    assert is_doubtful("A red shoe with white laces.", times, "A red shoe.", apart) == expected


def test_a_colour_of_the_plain_caption_cannot_move_to_another_part():
    plain, moved = "A shoe with a blue sole and laces.", "A shoe with blue laces."
    assert is_doubtful(moved, 3, plain)
    assert not is_doubtful("A shoe with a blue sole.", 1, plain)


@pytest.mark.parametrize(("times", "expected"), [(1, True), (2, False)])
def test_among_few_candidates_a_coloured_detail_still_needs_a_second(times, expected):
    plain = "A white shoe with laces."
    assert is_doubtful("A shoe with white laces.", times, plain, size=4) == expected


def test_the_subjects_own_colour_needs_only_one_confirmation():
    assert not is_doubtful("A red shoe.", 2, "A shoe.")
    assert is_doubtful("A red shoe.", 1, "A shoe.")


@pytest.mark.parametrize(("times", "expected"), [(15, True), (16, False)])
def test_what_a_print_shows_needs_half_of_the_candidates(times, expected):
    plain = "A shirt with a picture."
    assert is_doubtful("A shirt with a picture of a soldier.", times, plain) == expected


def test_a_print_that_the_plain_caption_names_may_stay():
    assert not is_doubtful("A red shirt with an image of a lion.", 3, "A shirt with a lion.")
