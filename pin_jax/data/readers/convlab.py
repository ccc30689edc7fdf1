"""ConvLab-3's unified format, for MultiWOZ or any other corpus."""

from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.multiwoz_states import are_multiwoz, multiwoz_turn
from pin_jax.data.readers.speakers import ends_badly, user_turns
from pin_jax.data.readers.values import dialogue_id, plain_turn, scalar_text


def _labels(entry: dict[str, Any]) -> dict[str, list[str]]:
    """`a|b` lists the spellings of one value."""
    return {
        f"{domain}-{name}": scalar_text(value, "a value").split("|")
        for domain, slots in entry["state"].items()
        for name, value in slots.items()
    }


def read(record: Any) -> Dialogue:
    spoken = [
        (system, entry["utterance"], _labels(entry) if "state" in entry else None)
        for system, entry in user_turns(record["turns"])
    ]
    slots = {slot for _, _, labels in spoken for slot in labels or ()}
    multiwoz = record.get("dataset", "").startswith("multiwoz") and are_multiwoz(slots)
    turns = tuple(
        Turn(user, system)
        if labels is None
        else multiwoz_turn(user, system, labels, separator="|")
        if multiwoz
        else plain_turn(user, system, labels)
        for system, user, labels in spoken
    )
    # Other tools know a MultiWOZ dialogue by the release's id.
    name = dialogue_id(record, "original_id" if multiwoz and "original_id" in record else "dialogue_id")
    ending = multiwoz and ends_badly([entry["utterance"] for entry in record["turns"]])
    return Dialogue(turns, name, multiwoz=multiwoz, ends_badly=ending)
