"""JSON values as people write them: their types, their keys, and the labels that they spell."""

import difflib
import functools
from collections.abc import Iterable
from typing import Any

from pin_jax.data.dialogue import DONTCARE, NONE, State, Turn
from pin_jax.data.sources.json_input import Decimal
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError

Accepted = dict[str, list[str]]
"""Slots with all the spellings of their values."""
Spellings = dict[str, list[str]]
"""Slots with all but the first."""
_SPECIAL_VALUES = {
    NONE: NONE,
    **dict.fromkeys((DONTCARE, "dont care", "don't care", "don\u2019t care", "do not care"), DONTCARE),
    **dict.fromkeys(("dont_care", "do_not_care"), DONTCARE),
}
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false", type(None): "null"}


def expect(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise UserError(f"{what} must be {_TYPE_NAMES[kind]}, not {_TYPE_NAMES.get(type(value), 'a number')}")
    return value


@functools.lru_cache(maxsize=1024)
def _resembles(written: str, key: str, likeness: float) -> bool:
    return bool(difflib.get_close_matches(written.strip().lower(), [key], cutoff=likeness))


def _check_spelling(record: dict[str, Any], key: str, place: str, likeness: float) -> None:
    for written in record:
        if _resembles(written, key, likeness):
            raise UserError(f'{place}: no "{key}" key; is "{written}" a misspelling of it?')


def required(record: dict[str, Any], key: str, kind: type, place: str) -> Any:
    if isinstance(value := record.get(key), kind):
        return value
    if key not in record:
        _check_spelling(record, key, place, 0.7)
        raise UserError(f'{place}: no "{key}" key; it has {", ".join(list(record)[:8]) or "no keys"}')
    return expect(value, kind, f'{place}: "{key}"')


def optional(record: dict[str, Any], key: str, kind: type, place: str) -> Any:
    if isinstance(value := record.get(key), kind):
        return value
    if key not in record:
        # Extra keys are welcome, so only a very near miss is taken for an optional key.
        _check_spelling(record, key, place, 0.85)
    return None if value is None else expect(value, kind, f'{place}: "{key}"')


def scalar_text(value: Any, what: str) -> str:
    """A string, number or truth value as it was written; null is empty."""
    if isinstance(value, Decimal):
        # A spreadsheet or dataframe turns 4 into 4.0.
        return value.text.removesuffix(".0")
    if isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    return "" if value is None else expect(value, str, what)


def dialogue_id(record: dict[str, Any], key: str) -> str:
    return scalar_text(record.get(key), f'"{key}"')


def plain_value(value: str) -> str:
    """A value as labelled, less the spaces around it; `dontcare` and `none` have one spelling each."""
    seen = tidy(value)
    return _SPECIAL_VALUES.get(seen.lower(), value.strip()) if seen else ""


def plain_state(pairs: Iterable[tuple[str, str]]) -> State:
    """The state for the slots and values of a corpus other than MultiWOZ."""
    return {
        slot_name(slot): plain
        for slot, value in pairs
        if (plain := plain_value(scalar_text(value, "a value")))
    }


def texts(value: Any, what: str) -> list[str]:
    return [expect(text, str, f"{what}: each entry") for text in expect(value, list, what)]


def accepted_values(value: Any, what: str) -> list[str]:
    """The spellings of a label, which is one value or a list of them. An empty label has none."""
    if type(value) is str:
        return [plain] if (plain := plain_value(value)) else []
    written = (plain_value(scalar_text(each, what)) for each in (value if type(value) is list else [value]))
    return list(dict.fromkeys(filter(None, written)))


def split_accepted(accepted: Accepted) -> tuple[State, Spellings]:
    """The first spelling of each filled slot, and the others."""
    state = {slot: values[0] for slot, values in accepted.items() if values}
    return state, {slot: values[1:] for slot, values in accepted.items() if len(values) > 1}


def plain_turn(user: str, system: str, labels: dict[str, Any]) -> Turn:
    """A turn of a corpus other than MultiWOZ, whose labels may list spellings."""
    state, spellings = split_accepted(
        {slot_name(s): accepted_values(v, "a value") for s, v in labels.items()}
    )
    return Turn(user, system, state, spellings or None)
