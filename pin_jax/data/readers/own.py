"""The project's own format: one JSON object for each dialogue."""

import functools
import json
from collections.abc import Collection
from typing import Any

from pin_jax.data.dialogue import LISTED_NONE, NONE, Dialogue, Turn
from pin_jax.data.readers.own_labels import Labeller, read_state
from pin_jax.data.readers.schema import schema_from
from pin_jax.data.readers.values import expect, optional, required, scalar_text, texts
from pin_jax.data.schema import Schema, schema_records
from pin_jax.errors import UserError

__all__ = ["NOTES", "as_record", "expect", "from_record", "read", "read_state"]

NOTES = "pin_jax"
"""The key under which a written dialogue keeps what scoring needs to know of its source."""
_FLAGS = ("normalised", "multiwoz", "ends_badly")
_TURN_KEYS = ("system", "user", "asr", "state", "spellings", "services", "set")
_SYSTEM_KEYS = ("assistant", "agent", "bot", "sys")


@functools.lru_cache(maxsize=1024)
def _noted_schema(text: str) -> Schema:
    """The dialogues that note the same slots share one tuple."""
    return schema_from(json.loads(text), f'the schema under "{NOTES}"')


_schema_records = functools.lru_cache(maxsize=1024)(schema_records)


def _system_key(entries: list[dict[str, Any]], place: str) -> str:
    """The key of the system's words. Where it is not `system`, a text that changes tells it from a name."""
    if any(entry.get("system") for entry in entries):
        return "system"
    for key in _SYSTEM_KEYS:
        said = [text.strip() if isinstance(text := entry.get(key), str) else "" for entry in entries]
        is_sentence = len(said) == 1 and (said[0].endswith(("?", "!", ".")) or len(said[0].split()) > 2)
        if len(set(said)) > 1 or is_sentence:
            if said[0]:
                raise UserError(
                    f'{place}: "{key}" may be what the user answers, or the reply. If it comes before the '
                    'user\'s words, rename it to "system"; if after, write the dialogue as "messages"'
                )
            return key
    return "system"


def _utterance(entry: dict[str, Any], key: str, place: str, needed: bool) -> str:
    if isinstance(value := entry.get(key), int | float):
        return scalar_text(value, key)
    return (required if needed else optional)(entry, key, str, place) or ""


def read(
    record: Any,
    place: str,
    changes: bool = False,
    listing_none: Collection[str] = (),
    corrected: bool = False,
) -> Dialogue:
    """With `changes`, a turn's labels update the state, and an empty value or `none` clears a slot.

    In the slots of `listing_none`, `none` is a value. With `corrected`, predictions stand in for labels.
    """
    entries = required(expect(record, dict, f"{place}: a dialogue"), "turns", list, place)
    notes = expect(record.get(NOTES, {}), dict, f'{place}: "{NOTES}"')
    # Labels that came from another layout are whole states already.
    if changes and notes.keys() <= {"schema"}:
        notes = record[NOTES] = notes | {"changes": True}
    try:
        schema = _noted_schema(json.dumps(notes["schema"])) if "schema" in notes else None
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    listing_none = {*listing_none, *(slot.name for slot in schema or () if LISTED_NONE in slot.values)}
    labeller = Labeller(bool(notes.get("changes")), listing_none, corrected)
    for number, entry in enumerate(entries, 1):
        expect(entry, dict, f"{place}, turn {number}: a turn")
    system_key = _system_key(entries, place)
    # The system may speak alone. A turn with a key that no answered turn has may have the answer there.
    usual_keys = {key for entry in entries if entry.get("user") is not None for key in entry}
    usual_keys |= {system_key, "predicted", "set"} if usual_keys else set()
    turns = []
    for number, entry in enumerate(entries, 1):
        here = f"{place}, turn {number}"
        is_alone = bool(entry.get(system_key)) and entry.keys() <= usual_keys
        user = _utterance(entry, "user", here, needed=not is_alone)
        system = _utterance(entry, system_key, here, needed=False)
        state, spellings = labeller.labels(entry, here)
        if notes and (noted := optional(entry, "spellings", dict, here)):
            what = f'{here}: each of "spellings"'
            spellings = {slot: texts(others, what) for slot, others in noted.items()} | spellings
        asr = optional(entry, "asr", str, here) if notes.get("asr") else None
        services = None
        if notes.get("services") and "services" in entry:
            services = tuple(texts(entry["services"], f'{here}: "services"'))
        given = None
        if entry.get("set") is not None:
            pairs = read_state(expect(entry["set"], dict, f'{here}: "set"'), here, listing_none).items()
            given = {slot: None if value in ("", NONE) else value for slot, value in pairs}
        # What the system says last has no answer, and so no state after it.
        if number < len(entries) or entry.get("user") is not None or state is not None or given:
            turns.append(Turn(user, system, state, spellings or None, asr, services, given or None))
    flags: dict[str, Any] = {flag: bool(notes.get(flag)) for flag in _FLAGS}
    name = scalar_text(record.get("id"), f'{place}: "id"')
    return Dialogue(tuple(turns), name, schema=schema, record=record, **flags)


def as_record(dialogue: Dialogue, with_schema: bool = True) -> dict[str, Any]:
    """The JSON object that `read` turns back into this dialogue."""
    turns = []
    for turn in dialogue.turns:
        turns.append({key: value for key in _TURN_KEYS if (value := getattr(turn, key)) is not None})
        if turn.services is not None:
            turns[-1]["services"] = list(turn.services)
    notes: dict[str, Any] = {flag: True for flag in _FLAGS if getattr(dialogue, flag)}
    notes |= {key: True for key in ("asr", "services") if any(key in turn for turn in turns)}
    if not notes and any("spellings" in turn for turn in turns):
        notes["spellings"] = True
    if with_schema and dialogue.schema:
        notes["schema"] = _schema_records(dialogue.schema)
    return {"id": dialogue.id, "turns": turns} | ({NOTES: notes} if notes else {})


def from_record(record: dict[str, Any], schema: Schema | None = None) -> Dialogue:
    """The inverse of `as_record`, for records that need no checking. "own" marks one of our own format."""
    flags: dict[str, Any] = {flag: flag in record.get(NOTES, ()) for flag in _FLAGS}
    turns = tuple(
        Turn(**turn | {"services": tuple(turn["services"])} if "services" in turn else turn)
        for turn in record["turns"]
    )
    return Dialogue(turns, record["id"], schema=schema, record=record if "own" in record else None, **flags)
