import pytest

from hexjax.explain import sentence
from hexjax.knowledge import Triple


@pytest.mark.parametrize(
    ("triple", "expected"),
    [
        (("egg", "is", "interactable"), "Egg is interactable."),
        (("you", "have", "brass lantern"), "I have brass lantern."),
        (("tree", "in", "forest"), "Tree is in forest."),
        (("you", "in", "forest"), "I am in forest."),
        (("forest", "north", "house"), "Forest is in the north of house."),
        (("attic", "up", "kitchen"), "Attic is up from kitchen."),
    ],
)
def test_templates(triple, expected):
    assert sentence(Triple(*triple)) == expected
