"""The project's own format: one JSON object for each dialogue."""

import difflib
import functools
from collections.abc import Iterable
from typing import Any

from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue, State, Turn
from pin_jax.data.sources.json_input import Decimal
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError

NOTES = "pin_jax"
"""The key under which a written dialogue keeps what scoring needs to know of its source."""
_FLAGS = ("normalised", "multiwoz", "ends_badly")
_TURN_KEYS = ("system", "user", "asr", "state", "spellings")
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


def _field(record: dict[str, Any], key: str, kind: type, place: str, required: bool = False) -> Any:
    value = record.get(key)
    if isinstance(value, kind):
        return value
    if key not in record:
        # Extra keys are welcome, so only a very near miss is taken for an optional key.
        for written in record:
            if _resembles(written, key, 0.7 if required else 0.85):
                raise UserError(f'{place}: no "{key}" key; is "{written}" a misspelling of it?')
        if required:
            raise UserError(f'{place}: no "{key}" key; it has {", ".join(list(record)[:8]) or "no keys"}')
    return None if value is None and not required else expect(value, kind, f'{place}: "{key}"')


def _text(value: Any, what: str) -> str:
    if isinstance(value, Decimal):
        # A spreadsheet or dataframe turns 4 into 4.0.
        return value.text.removesuffix(".0")
    if isinstance(value, int):
        return str(value).lower()
    return "" if value is None else expect(value, str, what)


def dialogue_id(record: dict[str, Any], key: str) -> str:
    return _text(record.get(key), f'"{key}"')


def _plain_value(value: str) -> str:
    """A value as labelled, less the spaces around it; `dontcare` and `none` have one spelling each."""
    seen = tidy(value)
    return _SPECIAL_VALUES.get(seen.lower(), value.strip()) if seen else ""


def plain_state(pairs: Iterable[tuple[str, str]]) -> State:
    """The state for the slots and values of a corpus other than MultiWOZ."""
    return {
        slot_name(slot): plain for slot, value in pairs if (plain := _plain_value(_text(value, "a value")))
    }


def read_state(labels: dict[str, Any], place: str) -> State:
    """Slots and values as written, with "" for a slot that is named but empty."""
    state: State = {}
    for written, value in labels.items():
        slot = slot_name(written)
        value = _plain_value(
            value if type(value) is str else _text(value, f'{place}: the value of "{written}"')
        )
        if not slot:
            raise UserError(f"{place}: a slot has no name")
        if state.setdefault(slot, value) != value:
            raise UserError(f'{place}: the slot "{slot}" is given twice, with different values')
    return state


def read(record: Any, place: str, changes: bool = False) -> Dialogue:
    """With `changes`, a turn's labels update the state, and an empty value or `none` clears a slot."""
    entries = _field(expect(record, dict, f"{place}: a dialogue"), "turns", list, place, required=True)
    notes = expect(record.get(NOTES, {}), dict, f'{place}: "{NOTES}"')
    # Labels that came from another layout are whole states already.
    if changes and NOTES not in record:
        notes = record[NOTES] = {"changes": True}
    turns = []
    so_far: State = {}
    for number, entry in enumerate(entries, 1):
        here = f"{place}, turn {number}"
        user = _field(expect(entry, dict, f"{here}: a turn"), "user", str, here, required=True)
        system = _field(entry, "system", str, here) or ""
        state = _field(entry, "state", dict, here)
        if state is not None:
            state = read_state(state, here)
            if notes.get("changes"):
                state = so_far = {slot: value for slot, value in (so_far | state).items() if value != NONE}
            state = {slot: value for slot, value in state.items() if value}
        spellings = _field(entry, "spellings", dict, here) if notes else None
        for accepted in (spellings or {}).values():
            for spelling in expect(accepted, list, f'{here}: each entry of "spellings"'):
                expect(spelling, str, f"{here}: a spelling")
        asr = _field(entry, "asr", str, here) if notes.get("asr") else None
        turns.append(Turn(user, system, state, spellings, asr))
    flags: dict[str, Any] = {flag: bool(notes.get(flag)) for flag in _FLAGS}
    return Dialogue(tuple(turns), _text(record.get("id"), f'{place}: "id"'), record=record, **flags)


def as_record(dialogue: Dialogue) -> dict[str, Any]:
    """The JSON object that `read` turns back into this dialogue."""
    turns = []
    for turn in dialogue.turns:
        turns.append({key: value for key in _TURN_KEYS if (value := getattr(turn, key)) is not None})
    notes = {flag: True for flag in _FLAGS if getattr(dialogue, flag)}
    if any("asr" in turn for turn in turns):
        notes["asr"] = True
    return {"id": dialogue.id, "turns": turns} | ({NOTES: notes} if notes else {})


def from_record(record: dict[str, Any]) -> Dialogue:
    """The inverse of `as_record`, for records that need no checking."""
    flags: dict[str, Any] = {flag: flag in record.get(NOTES, ()) for flag in _FLAGS}
    return Dialogue(tuple(Turn(**turn) for turn in record["turns"]), record["id"], record=None, **flags)
