"""ConvLab-3's unified format, for MultiWOZ or any other corpus."""

from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.speakers import ends_badly, user_turns
from pin_jax.data.readers.values import dialogue_id, plain_state, raw_state
from pin_jax.data.text.multiwoz_labels import prepared_state


def read(record: Any) -> Dialogue:
    multiwoz = record.get("dataset", "").startswith("multiwoz")
    turns = []
    for system, entry in user_turns(record["turns"]):
        state = raw = None
        if "state" in entry:
            pairs = [
                (f"{domain}-{name}", value)
                for domain, slots in entry["state"].items()
                for name, value in slots.items()
            ]
            state = prepared_state(pairs) if multiwoz else plain_state(pairs)
            raw = raw_state(pairs) if multiwoz else None
        turns.append(Turn(entry["utterance"], system, state, raw_state=raw))
    # Other tools know a MultiWOZ dialogue by the release's id.
    name = dialogue_id(record, "original_id" if multiwoz and "original_id" in record else "dialogue_id")
    ending = multiwoz and ends_badly([entry["utterance"] for entry in record["turns"]])
    return Dialogue(tuple(turns), name, multiwoz=multiwoz, ends_badly=ending)
