"""The project's own format: one JSON object for each dialogue."""

import functools
import json
from collections.abc import Collection
from typing import Any

from pin_jax.data.dialogue import LISTED_NONE, NONE, Dialogue, State, Turn
from pin_jax.data.readers.schema import schema_from
from pin_jax.data.readers.values import expect, optional, plain_value, required, scalar_text
from pin_jax.data.schema import Schema, schema_records
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.errors import UserError

__all__ = ["NOTES", "as_record", "expect", "from_record", "read", "read_state"]

NOTES = "pin_jax"
"""The key under which a written dialogue keeps what scoring needs to know of its source."""
_FLAGS = ("normalised", "multiwoz", "ends_badly")
_TURN_KEYS = ("system", "user", "asr", "state", "spellings", "services", "set")


def read_state(labels: dict[str, Any], place: str, listing_none: Collection[str] = ()) -> State:
    """Slots and values as written, with "" for a slot that is named but empty."""
    state: State = {}
    for written, value in labels.items():
        slot = slot_name(written)
        value = plain_value(
            value if type(value) is str else scalar_text(value, f'{place}: the value of "{written}"')
        )
        if value == NONE and slot in listing_none:
            value = LISTED_NONE
        if not slot:
            raise UserError(f"{place}: a slot has no name")
        if state.setdefault(slot, value) != value:
            raise UserError(f'{place}: the slot "{slot}" is given twice, with different values')
    return state


@functools.lru_cache(maxsize=1024)
def _noted_schema(text: str) -> Schema:
    """The dialogues that note the same slots share one tuple."""
    return schema_from(json.loads(text), f'the schema under "{NOTES}"')


def _texts(value: Any, what: str) -> list[str]:
    return [expect(text, str, f"{what}: each entry") for text in expect(value, list, what)]


def read(record: Any, place: str, changes: bool = False, listing_none: Collection[str] = ()) -> Dialogue:
    """With `changes`, a turn's labels update the state, and an empty value or `none` clears a slot."""
    entries = required(expect(record, dict, f"{place}: a dialogue"), "turns", list, place)
    notes = expect(record.get(NOTES, {}), dict, f'{place}: "{NOTES}"')
    # Labels that came from another layout are whole states already.
    if changes and NOTES not in record:
        notes = record[NOTES] = {"changes": True}
    schema = _noted_schema(json.dumps(notes["schema"])) if "schema" in notes else None
    listing_none = {*listing_none, *(slot.name for slot in schema or () if LISTED_NONE in slot.values)}
    turns = []
    so_far: State = {}
    for number, entry in enumerate(entries, 1):
        here = f"{place}, turn {number}"
        user = required(expect(entry, dict, f"{here}: a turn"), "user", str, here)
        system = optional(entry, "system", str, here) or ""
        state = optional(entry, "state", dict, here)
        if state is not None:
            state = read_state(state, here, listing_none)
            if notes.get("changes"):
                state = so_far = {slot: value for slot, value in (so_far | state).items() if value != NONE}
            state = {slot: value for slot, value in state.items() if value}
        spellings = optional(entry, "spellings", dict, here) if notes else None
        for accepted in (spellings or {}).values():
            for spelling in expect(accepted, list, f'{here}: each entry of "spellings"'):
                expect(spelling, str, f"{here}: a spelling")
        asr = optional(entry, "asr", str, here) if notes.get("asr") else None
        services = None
        if notes.get("services") and "services" in entry:
            services = tuple(_texts(entry["services"], f'{here}: "services"'))
        given = None
        if entry.get("set") is not None:
            pairs = read_state(expect(entry["set"], dict, f'{here}: "set"'), here, listing_none).items()
            given = {slot: None if value in ("", NONE) else value for slot, value in pairs}
        turns.append(Turn(user, system, state, spellings, asr, services, given or None))
    flags: dict[str, Any] = {flag: bool(notes.get(flag)) for flag in _FLAGS}
    return Dialogue(
        tuple(turns), scalar_text(record.get("id"), f'{place}: "id"'), schema=schema, record=record, **flags
    )


_schema_records = functools.lru_cache(maxsize=1024)(schema_records)


def as_record(dialogue: Dialogue, with_schema: bool = True) -> dict[str, Any]:
    """The JSON object that `read` turns back into this dialogue."""
    turns = []
    for turn in dialogue.turns:
        turns.append({key: value for key in _TURN_KEYS if (value := getattr(turn, key)) is not None})
        if turn.services is not None:
            turns[-1]["services"] = list(turn.services)
    notes: dict[str, Any] = {flag: True for flag in _FLAGS if getattr(dialogue, flag)}
    notes |= {key: True for key in ("asr", "services") if any(key in turn for turn in turns)}
    if with_schema and dialogue.schema:
        notes["schema"] = _schema_records(dialogue.schema)
    return {"id": dialogue.id, "turns": turns} | ({NOTES: notes} if notes else {})


def from_record(record: dict[str, Any], schema: Schema | None = None) -> Dialogue:
    """The inverse of `as_record`, for records that need no checking."""
    flags: dict[str, Any] = {flag: flag in record.get(NOTES, ()) for flag in _FLAGS}
    turns = tuple(
        Turn(**turn | {"services": tuple(turn["services"])} if "services" in turn else turn)
        for turn in record["turns"]
    )
    return Dialogue(turns, record["id"], schema=schema, **flags)
