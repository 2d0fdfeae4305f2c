import pytest

from jaxcap.metrics.change import has_right_object, has_right_type
from jaxcap.scenes.scene import CHANGE_TYPES

CUBE = {"shape": "cube", "size": "small", "color": "red", "material": "rubber"}
PAINTED = {"type": "color", "object": {"before": CUBE, "after": CUBE | {"color": "gray"}}}
PLATED = {"type": "material", "object": {"before": CUBE, "after": CUBE | {"material": "metal"}}}
ADDED = {"type": "add", "object": {"before": None, "after": CUBE}}
DROPPED = {"type": "drop", "object": {"before": CUBE, "after": None}}


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("the red cube changed to blue", "color"),
        ("the metal ball that is behind the rubber thing turned grey", "color"),
        ("the ball changed from red to cyan", "color"),
        ("the cube changed its color", "color"),
        ("the other thing that is the same size as the ball became red", "color"),
        ("the red cube changed to metallic", "material"),
        ("the tiny shiny object became matte", "material"),
        ("the blue ball has been newly placed", "add"),
        ("the cube in front of the ball in the perspective of the after image has appeared", "add"),
        ("the yellow cube has disappeared", "drop"),
        ("the cube moved to a new location", "move"),
        ("the cube is in a new position", "move"),
        ("the big block is no longer there", "drop"),
        ("the cylinder left of the red cube is missing", "drop"),
        ("the red cube changed its location", "move"),
        ("the red cube is in a different location", "move"),
        ("the red cube appears to have moved", "move"),
        ("no change has occurred", "distractor"),
        ("the scene is the same as before", "distractor"),
        ("nothing has changed", "distractor"),
        ("", None),
        ("the red cube", None),
        ("the red cube changed to", None),
        ("the red cube became large", None),
        ("the red cube moved and is gone", None),
        ("the red cube turned blue metal", None),
        ("the red cube turned blue and shiny", None),
        ("nothing has been added", None),
    ],
)
def test_a_caption_is_right_for_the_one_type_that_it_states(caption, expected):
    right = [kind for kind in CHANGE_TYPES if has_right_type(caption.split(), {"type": kind})]
    assert right == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("caption", "change", "expected"),
    [
        ("the tiny red matte block turned gray", PAINTED, True),
        ("the red thing changed to grey", PAINTED, True),
        ("the cube behind the large blue ball became gray", PAINTED, True),
        ("the cube changed from red to gray", PAINTED, True),
        ("the red cube has moved", PAINTED, True),
        ("the cube changed from blue to gray", PAINTED, False),
        ("the red cube turned blue", PAINTED, False),
        ("the cube that is blue turned gray", PAINTED, False),
        ("the cube that is small and red turned gray", PAINTED, True),
        ("the gray cube turned gray", PAINTED, False),
        ("the large red cube turned gray", PAINTED, False),
        ("the red ball behind the red cube turned gray", PAINTED, False),
        ("the object turned gray", PAINTED, False),
        ("the red turned gray", PAINTED, False),
        ("nothing has changed", PAINTED, False),
        ("", PAINTED, False),
        ("the rubber box became metallic", PLATED, True),
        ("the red box became rubber", PLATED, False),
        ("the shiny box became metal", PLATED, False),
        ("the small cube has appeared", ADDED, True),
        ("the small cylinder has appeared", ADDED, False),
        ("the red cube is gone", DROPPED, True),
        ("the red cube turned red", DROPPED, False),
    ],
)
def test_the_object_is_right_if_named_with_only_true_attributes(caption, change, expected):
    assert has_right_object(caption.split(), change) is expected


@pytest.mark.parametrize(
    "change",
    [
        {"type": "color"},
        {"type": "distractor"},
        {"type": "distractor", "object": {"before": None, "after": None}},
    ],
)
def test_a_pair_without_a_known_changed_object_does_not_count(change):
    assert has_right_object(["the", "red", "cube", "moved"], change) is None
