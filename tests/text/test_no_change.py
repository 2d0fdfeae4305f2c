import pytest

from jaxcap.text.no_change import Pair, no_change_wordings, says_no_change


@pytest.mark.parametrize(
    "caption",
    [
        "Nothing has changed.",
        "there is no difference",
        "No visible change",
        "the scene is the same as before",
        "the two scenes seem identical",
        "Keine Veränderung.",
        "Rien n'a changé",
        "Sin cambios",
        "Bez zmian",
        "Ничего не изменилось",
        "没有变化。",
        "変化なし",
    ],
)
def test_the_usual_ways_to_say_that_nothing_changed_are_known(caption):
    assert says_no_change(caption)


@pytest.mark.parametrize(
    "caption",
    [
        "the cube changed to red",
        "an identical cube has been added",
        "No change to the roof, but a car has come",
        "the door is open and nothing else changed",
        "the cube that is the same size as the ball moved",
        "the car is no longer there",
        "The images are not the same",
        "The cubes are no longer identical",
        "Nothing is the same",
        "The blue car is the same.",
        "No change to the roof",
        "there is a difference",
        "屋顶没有变化，但多了一辆车",
    ],
)
def test_a_change_is_not_taken_for_none(caption):
    assert not says_no_change(caption)


def test_wordings_come_from_labels_and_from_the_company_that_they_keep():
    pairs = [
        Pair(["no change", "all quiet"]),
        Pair(["no change", "all quiet", "a bird has landed"]),
        Pair(["as it was"], is_unchanged=True),
        Pair(["a car has left"], is_unchanged=False),
        Pair(["a car has left"], is_unchanged=True),
    ]
    assert no_change_wordings(pairs) == ["no change", "all quiet", "as it was"]


def test_one_row_that_names_a_file_twice_proves_nothing():
    mistake, real = (Pair([text], is_identical=True) for text in ("a car came", "ei muutosta"))
    assert no_change_wordings([mistake, real, real]) == ["ei muutosta"]


def test_a_stated_wording_comes_first_and_replaces_the_usual_phrases():
    pairs = [Pair(["no change"]), Pair(["Ei muutosta."]), Pair(["auto lähti"])]
    assert no_change_wordings(pairs, "ei muutosta") == ["ei muutosta", "Ei muutosta."]
    assert no_change_wordings(pairs, "sama") == ["sama"]
