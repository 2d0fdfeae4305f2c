import pytest

from jaxcap.decoding.claims import Tally, are_doubtful, claims_of
from jaxcap.decoding.consensus import Sentence


def is_doubtful(text, times, plain, others=(), size=32):
    """Of `size` candidates, in which the plain caption fills the rest."""
    texts = [*[text] * times, *others]
    texts += [plain] * (size - len(texts))
    candidates = [Sentence(each, 0.1) for each in texts]
    return are_doubtful(candidates, Tally(candidates), Sentence(plain, 0.1))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A red shoe with white laces.", {("white", "laces")}),
        ("A shoe with blue and pink laces.", {("blue", "laces"), ("pink", "laces")}),
        ("A shoe with red, grey, and gold trim.", {(c, "trim") for c in ("red", "grey", "gold")}),
        ("A man in a Black color T-shirt.", {("black", "t-shirt")}),
        ("A pair of red and white shoes.", set()),
        ("Two black dogs on a white background.", {("white", "background")}),
        ("A small brown dog with a tan collar.", {("tan", "collar")}),
        ("A shoe with a red color scheme.", set()),
        ("Nike Men Black Sports Shoes", set()),
        ("A shoe that is red in color.", set()),
        ("A shoe in red and white.", set()),
        ("A tired dog.", set()),
        ("", set()),
    ],
)
def test_coloured_parts_are_those_after_the_subject(text, expected):
    assert claims_of(text).coloured_parts == expected


@pytest.mark.parametrize(("times", "expected"), [(1, True), (3, True), (4, False)])
def test_a_colour_and_a_part_must_be_confirmed_together(times, expected):
    apart = ["A red shoe with a white sole.", "A red shoe with laces."] * 5
    assert is_doubtful("A red shoe with white laces.", times, "A red shoe.", apart) == expected


def test_a_colour_of_the_plain_caption_cannot_move_to_another_part():
    plain, moved = "A shoe with a blue sole and laces.", "A shoe with blue laces."
    assert is_doubtful(moved, 3, plain)
    assert not is_doubtful("A shoe with a blue sole.", 1, plain)


@pytest.mark.parametrize(("times", "expected"), [(1, True), (2, False)])
def test_among_few_candidates_a_coloured_part_still_needs_a_second(times, expected):
    plain = "A white shoe with laces."
    assert is_doubtful("A shoe with white laces.", times, plain, size=4) == expected


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("A shirt with buttons.", 2),
        ("A red shirt.", 5),
        ("A maroon-colored shirt.", 5),
        ("A jersey.", 8),
        ("A toy shirt.", 8),
        ("A shirt with a picture of a soldier.", 16),
        ("A shirt featuring a picture of a soldier.", 16),
        ("A shirt with five buttons.", 16),
        ("A shirts.", 16),
    ],
)
def test_each_kind_of_claim_needs_its_share_of_the_candidates(text, needed):
    assert is_doubtful(text, needed - 1, "A shirt with a picture.")
    assert not is_doubtful(text, needed, "A shirt with a picture.")


@pytest.mark.parametrize(("times", "expected"), [(1, True), (4, True), (5, False)])
def test_a_white_background_does_not_confirm_a_white_shoe(times, expected):
    assert is_doubtful("A white shoe.", times, "A shoe on a white background.") == expected


def test_a_person_may_be_named_more_closely_by_few_candidates():
    assert not is_doubtful("A young surfer rides a wave.", 3, "A person rides a wave.")


def test_a_title_may_gain_a_word_after_its_colour():
    assert not is_doubtful("Nike Men Black Sports Shoes", 3, "Nike Men Black Shoes")


def test_the_photo_itself_is_no_print():
    assert not is_doubtful("A photo of a dog on grass.", 3, "A photo of a dog.")


def test_a_print_that_the_plain_caption_names_may_stay():
    assert not is_doubtful("A red shirt with an image of a lion.", 5, "A shirt with a lion.")
