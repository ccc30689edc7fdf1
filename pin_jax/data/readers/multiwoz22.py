"""MultiWOZ 2.2: a frame for each domain, and a list of accepted spellings for each value."""

from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.speakers import ends_badly, user_turns
from pin_jax.data.readers.values import dialogue_id, expect, raw_state
from pin_jax.data.text.multiwoz_labels import label, prepared_state, slot_name

_DOMAINS = {"attraction", "bus", "hospital", "hotel", "police", "restaurant", "taxi", "train"}


def holds_multiwoz(records: list[Any]) -> bool:
    """The Schema-Guided Dialogue corpus shares this layout, but its slots do not repeat their service."""
    return all(
        frame.get("service", "hotel") in _DOMAINS
        and all(slot.partition("-")[0] in _DOMAINS for slot in frame.get("state", {}).get("slot_values", ()))
        for record in records[:100]
        for turn in record["turns"]
        for frame in turn.get("frames", ())
    )


def read(record: Any) -> Dialogue:
    turns = []
    for system, entry in user_turns(record["turns"]):
        accepted = {
            slot_name(slot): expect(values, list, f'the value of "{slot}"')
            for frame in entry["frames"]
            for slot, values in frame.get("state", {}).get("slot_values", {}).items()
            if values
        }
        raw = raw_state((slot, values[0]) for slot, values in accepted.items())
        state = prepared_state(raw.items())
        spellings = {
            slot: [label(slot, value) for value in accepted[slot][1:]] for slot in state if accepted[slot][1:]
        }
        turns.append(Turn(entry["utterance"], system, state, spellings or None, raw_state=raw))
    ending = ends_badly([entry["utterance"] for entry in record["turns"]])
    return Dialogue(tuple(turns), dialogue_id(record, "dialogue_id"), multiwoz=True, ends_badly=ending)
