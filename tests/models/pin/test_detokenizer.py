import pytest

from pin_jax.data.text.rules import text_rules
from pin_jax.models.pin.detokenizer import Labels
from tests.models.pin.small import small_model

VALUES = ["kings lynn", "cambridge", "17:15", "pizza hut 24"]


@pytest.mark.parametrize(
    ("decoded", "found"),
    [
        ("cambridge", "cambridge"),
        ("cambrige", "cambridge"),
        ("kingls lynn", "kings lynn"),
        ("kings lane", None),
        ("17:15", "17:15"),
        ("17:150", None),
        ("pizza hut 25", None),
    ],
)
def test_only_typos_in_names_are_mended(decoded, found):
    words, rules = tuple(decoded.split()), text_rules("multiwoz")
    assert Labels(VALUES, rules, mend_typos=True).find(words) == found
    assert Labels(VALUES, rules, mend_typos=False).find(words) == (decoded if decoded in VALUES else None)


def test_own_values_are_never_mended():
    model, _ = small_model(mend_typos=True)
    value = max((value for value in model.values if value.islower()), key=len)
    assert model._labels.find((value,)) == value
    assert model._labels.find((value + value[-1],)) is None
