"""What must hold of the choice among candidates, whatever its constants are."""

import numpy as np
import pytest

from jaxcap.decoding.consensus import Sentence, agreement, choose, distinction, word_rates

STRENGTHS = [0.01, 0.5, 1]


def candidates(*texts):
    return [Sentence(text, 0.1) for text in texts]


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
    gains = distinction(own, word_rates(own), [word_rates(dog("black"))])
    assert gains[-1] <= gains[0] < gains[-2]
    assert "Nike" not in chosen([own, dog("black")], 1)[0]


@pytest.mark.parametrize("strength", [0, 1])
def test_candidates_without_words_and_lone_ones_can_be_chosen(strength):
    photos = [candidates("", "..."), candidates("A."), candidates("A dog."), candidates("A dog!")]
    assert np.isfinite(agreement(photos[0])).all()
    assert chosen(photos, strength)[1:] == ["A.", "A dog.", "A dog!"]
    assert choose([], np.zeros((0, 0), int), strength) == []


@pytest.mark.parametrize("strength", STRENGTHS)
def test_a_stray_candidate_is_no_way_to_differ(strength):
    usual = candidates(*["A dog runs on grass."] * 7)
    photos = [usual + candidates(stray) for stray in ("A Puma cow swims.", "A van flies.")]
    assert chosen(photos, strength) == ["A dog runs on grass."] * 2


def test_a_word_gains_by_its_support_and_loses_by_its_rate_in_look_alikes():
    own = candidates(*["A dog."] * 5, *["A wet dog."] * 3)
    gains = distinction(own, word_rates(own), [{"dog": 1.0, "wet": 0.25}, {"dog": 0.5}])
    for_dog, for_wet = 1 / np.sqrt(1 + 1.5 / 0.03), (2 / 7) ** 0.7 / np.sqrt(1 + 0.25 / 0.03)
    np.testing.assert_allclose(gains[[0, -1]], [for_dog, for_dog + for_wet])


def test_true_details_do_not_carry_a_guess_in_with_them():
    own = candidates(*["A dog runs on grass."] * 5, *["A brown dog runs on grass."] * 2)
    own += candidates("A spotted dog runs on grass.", "A brown spotted toy dog runs on grass.")
    assert "toy" not in chosen([own, dog("black")], 1)[0]


def test_two_barely_confirmed_words_together_are_a_guess():
    usual = candidates(*["A dog runs on grass."] * 4)
    one, two = (candidates(*[f"A {w} dog runs on grass."] * 2) for w in ("wet", "tall muddy"))
    assert chosen([usual + one + two, dog("black")], 1)[0] == "A wet dog runs on grass."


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
