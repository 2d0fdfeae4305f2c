"""What must hold of the choice among candidates, whatever its constants are."""

import numpy as np
import pytest

from jaxcap.decoding.claims import Tally
from jaxcap.decoding.consensus import Sentence
from jaxcap.decoding.group_contrast import choose, distinction

STRENGTHS = [0.01, 0.5, 1]


def candidates(*texts):
    """Each word is as likely as any other."""
    return [Sentence(text, 0.5 ** len(text.split())) for text in texts]


def dog(colour):
    return candidates(*["A dog runs on grass."] * 5, *[f"A {colour} dog runs on grass."] * 3)


KITCHEN = candidates(*["A kitchen with a stove."] * 5, *["A small kitchen with a stove."] * 3)


def chosen(photos, distinctiveness):
    """With every other photo as a neighbour."""
    places = range(len(photos))
    neighbours = np.array([[other for other in places if other != own] for own in places], int)
    return [each.text for each in choose(photos, neighbours, distinctiveness)]


def random_photos(rng):
    words = ["brown", "black", "dog", "runs", "sits", "grass", "snow", "ball", "park", "wet"]
    return [
        candidates(*(f"A {' '.join(rng.choice(own, rng.integers(2, 6)))}." for _ in range(8)))
        for own in (rng.choice(words, 7, replace=False) for _ in range(4))
    ]


def test_the_plain_caption_is_what_most_candidates_say():
    odd_first = candidates("A cat sleeps.", *["A dog runs."] * 3, "A dog sits.")
    assert chosen([odd_first, dog("brown")], 0) == ["A dog runs.", "A dog runs on grass."]


@pytest.mark.parametrize("strength", STRENGTHS)
@pytest.mark.parametrize("others", [[], [KITCHEN], [dog("brown")]], ids=["alone", "unlike", "copy"])
def test_a_photo_without_a_look_alike_keeps_its_plain_caption(others, strength):
    photos = [dog("brown"), *others]
    assert chosen(photos, strength) == chosen(photos, 0)


@pytest.mark.parametrize("strength", STRENGTHS)
def test_look_alikes_get_different_captions_and_copies_the_same(strength):
    texts = chosen([dog("brown"), dog("black"), dog("white"), dog("brown")], strength)
    assert len(set(texts)) == 3
    assert texts[0] == texts[3]


def test_full_contrast_names_what_sets_each_photo_apart():
    texts = chosen([dog("brown"), dog("black")], 1)
    assert texts == ["A brown dog runs on grass.", "A black dog runs on grass."]


@pytest.mark.parametrize("strength", [0, *STRENGTHS])
def test_the_order_of_photos_does_not_matter(strength):
    rng = np.random.default_rng(0)
    for _ in range(15):
        photos, order = random_photos(rng), rng.permutation(4)
        texts = chosen(photos, strength)
        assert chosen([photos[place] for place in order], strength) == [texts[p] for p in order]


@pytest.mark.parametrize("strength", [0, *STRENGTHS])
def test_a_cut_candidate_loses_to_any_whole_one(strength):
    photos = [
        [*(each._replace(is_cut=True) for each in dog(colour)), *candidates("A dog.")]
        for colour in ("brown", "black")
    ]
    assert chosen(photos, strength) == ["A dog.", "A dog."]


def test_a_word_that_only_one_candidate_has_earns_nothing():
    own = [*dog("brown"), *candidates("A Nike dog runs on grass.")]
    gains = distinction(own, Tally(own), [Tally(dog("black"))])
    assert gains[-1] <= gains[0] < gains[-2]
    assert "Nike" not in chosen([own, dog("black")], 1)[0]


@pytest.mark.parametrize("strength", [0, 1])
def test_candidates_without_words_and_lone_ones_can_be_chosen(strength):
    photos = [candidates("", "..."), candidates("A."), candidates("A dog."), candidates("A dog!")]
    assert chosen(photos, strength)[1:] == ["A.", "A dog.", "A dog!"]
    assert choose([], np.zeros((0, 0), int), strength) == []


@pytest.mark.parametrize("strength", STRENGTHS)
def test_a_stray_candidate_is_no_way_to_differ(strength):
    usual = candidates(*["A dog runs on grass."] * 7)
    photos = [usual + candidates(stray) for stray in ("A Puma cow swims.", "A van flies.")]
    assert chosen(photos, strength) == ["A dog runs on grass."] * 2


def test_a_word_gains_by_its_support_and_loses_by_its_rate_in_look_alikes():
    own = candidates(*["A dog."] * 5, *["A wet dog."] * 3)
    others = candidates(*["A dog."] * 3, "A wet dog."), candidates("A dog.", "A cat.")
    gains = distinction(own, Tally(own), list(map(Tally, others)))
    for_dog, for_wet = 1 / np.sqrt(1 + 1.5 / 0.03), (2 / 7) ** 0.7 / np.sqrt(1 + 0.25 / 0.03)
    expected = [for_dog + 0.05 - 2 * 0.01, for_dog + for_wet + 2 * 0.05 - 3 * 0.01]
    np.testing.assert_allclose(gains[[0, -1]], expected)


def test_true_details_do_not_carry_a_guess_in_with_them():
    own = candidates(*["A dog runs on grass."] * 5, *["A brown dog runs on grass."] * 2)
    own += candidates("A spotted dog runs on grass.", "A brown spotted toy dog runs on grass.")
    assert "toy" not in chosen([own, dog("black")], 1)[0]


def test_two_barely_confirmed_words_together_are_a_guess():
    usual = candidates(*["A dog runs on grass."] * 4)
    one, two = (candidates(*[f"A {w} dog runs on grass."] * 2) for w in ("wet", "tall muddy"))
    assert chosen([usual + one + two, dog("black")], 1)[0] == "A wet dog runs on grass."


@pytest.mark.parametrize(("times", "is_chosen"), [(3, False), (4, True)])
def test_the_more_words_a_detail_has_the_more_candidates_must_confirm_it(times, is_chosen):
    detailed = "A dog runs on grass with a big blue teddy bear."
    own = candidates(*["A dog runs on grass."] * 12, *[detailed] * times)
    assert (chosen([own, dog("black")], 1)[0] == detailed) == is_chosen


def test_contrast_prefers_the_likelier_wording_of_a_detail():
    wordings = ["A dog runs on wet grass.", "A dog runs wet on grass."]
    for likely, unlikely in (wordings, wordings[::-1]):
        own = candidates(*["A dog runs on grass."] * 5, likely, likely)
        own += [Sentence(unlikely, 1e-6)] * 2
        assert chosen([own, dog("black")], 0.5)[0] == likely


@pytest.mark.parametrize(
    ("detailed", "is_chosen"),
    [
        ("A woman wearing a yellow shirt.", False),
        ("A mannequin with a yellow shirt.", False),
        ("A pair of yellow shirts.", False),
        ("A yellow shirt with a lion.", True),
        ("A yellow striped jersey.", True),
    ],
)
def test_contrast_may_detail_the_subject_but_not_displace_or_recount_it(detailed, is_chosen):
    usual = candidates(*["A yellow shirt."] * 9)
    photos = [usual + candidates(*[own] * 3) for own in (detailed, "A yellow shirt with flowers.")]
    assert chosen(photos, 0)[0] == "A yellow shirt."
    assert (chosen(photos, 1)[0] == detailed) == is_chosen


def test_the_strength_decides_how_much_agreement_a_detail_may_cost():
    photos = [dog("brown"), candidates(*["A black dog runs on grass."] * 8)]
    assert chosen(photos, 0.01)[0] == "A dog runs on grass."
    assert chosen(photos, 0.5)[0] == "A brown dog runs on grass."


def test_only_neighbours_are_contrasted_but_either_one_makes_the_captions_differ():
    photos = [dog("brown"), dog("black"), KITCHEN]
    apart = choose(photos, np.array([[2], [2], [0]]), 1)
    assert [each.text for each in apart[:2]] == ["A dog runs on grass."] * 2
    for neighbours in ([[1], [2], [0]], [[2], [0], [0]]):
        first, second, _ = choose(photos, np.array(neighbours), 0.01)
        assert first.text != second.text


def test_the_look_alikes_of_a_look_alike_get_other_captions_too():
    photos = [dog("brown"), dog("black"), dog("white")]
    sentences = choose(photos, np.array([[1], [0], [1]]), 0.01)
    assert len({each.text for each in sentences}) == 3


def test_near_copies_get_one_caption_whatever_their_order():
    photos = [
        [Sentence("A dog runs.", short), Sentence("A dog runs fast.", long)]
        for short, long in [(0.5, 0.05), (0.3, 0.25)]
    ]
    assert len({*chosen(photos, 0.5), *chosen(photos[::-1], 0.5)}) == 1


@pytest.mark.parametrize("stray", ["A runs a grass.", "A.", ""])
def test_look_alikes_share_a_caption_rather_than_take_an_implausible_one(stray):
    usual = candidates(*["A dog runs on grass."] * 7)
    photos = [[*usual, Sentence(stray, 1e-20)], usual]
    assert chosen(photos, 0.05) == ["A dog runs on grass."] * 2


def test_a_vague_word_costs_as_much_as_a_lone_one():
    own = candidates("A dog.", "A colored dog.", "A colored dog.", "A Nike dog.")
    plain, vague, _, lone = distinction(own, Tally(own), [Tally(KITCHEN)])
    assert lone == vague == pytest.approx(plain - 0.16 - 0.01)


def test_a_count_that_half_of_the_candidates_have_may_be_added():
    unsure = [Sentence("Two dogs run on grass.", 0.3**5)]
    own = candidates(*["Dogs run on grass."] * 4) + unsure * 4
    photos = [own, candidates(*["Dogs run on sand."] * 8)]
    assert [chosen(photos, strength)[0] for strength in (0, 1)] == [own[0].text, own[-1].text]
