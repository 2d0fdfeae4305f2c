import pytest

from jaxcap.text.no_change import no_change_wordings, says_no_change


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
        "屋顶没有变化，但多了一辆车",
    ],
)
def test_a_change_is_not_taken_for_none(caption):
    assert not says_no_change(caption)


def test_wordings_come_from_labels_and_from_the_company_that_they_keep():
    pairs = [
        (["no change", "all quiet"], None),
        (["no change", "all quiet", "a bird has landed"], None),
        (["as it was"], True),
        (["a car has left"], False),
        (["a car has left"], True),
    ]
    assert no_change_wordings(pairs) == ["no change", "all quiet", "as it was"]


def test_a_stated_wording_is_found_in_any_spelling_or_else_taken_as_it_is():
    assert no_change_wordings([(["Ei muutosta."], None)], "ei muutosta") == ["Ei muutosta."]
    assert no_change_wordings([(["auto lähti"], None)], "ei muutosta") == ["ei muutosta"]
    assert no_change_wordings([(["auto lähti"], None)]) == []
