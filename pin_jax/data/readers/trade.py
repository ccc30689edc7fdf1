"""MultiWOZ as TRADE prepares it: the text is normalised, but the labels are not yet repaired."""

from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.multiwoz_states import are_multiwoz, raw_state
from pin_jax.data.readers.values import dialogue_id
from pin_jax.data.text.multiwoz_labels import prepared_state


def holds_multiwoz(records: list[Any]) -> bool:
    """WOZ 2.0 and DSTC2 share this layout, so the slots decide or, where there are none, `domains`."""
    slots = {
        slot
        for record in records[:100]
        for turn in record["dialogue"]
        for belief in turn.get("belief_state", ())
        for slot, _ in belief["slots"]
    }
    return are_multiwoz(slots) if slots else "domains" in records[0]


def read(record: Any) -> Dialogue:
    turns = []
    for turn in record["dialogue"]:
        state = raw = None
        if "belief_state" in turn:
            pairs = [pair for belief in turn["belief_state"] for pair in belief["slots"]]
            state, raw = prepared_state(pairs, normalised=True), raw_state(pairs)
        turns.append(Turn(turn["transcript"], turn["system_transcript"], state, raw_state=raw))
    return Dialogue(tuple(turns), dialogue_id(record, "dialogue_idx"), normalised=True, multiwoz=True)
