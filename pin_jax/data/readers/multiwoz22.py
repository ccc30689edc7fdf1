"""MultiWOZ 2.2: a frame for each domain, and a list of accepted spellings for each value."""

from typing import Any

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.readers.multiwoz_states import DOMAINS, are_multiwoz, multiwoz_turn
from pin_jax.data.readers.speakers import ends_badly, user_turns
from pin_jax.data.readers.values import dialogue_id, expect
from pin_jax.data.text.multiwoz_labels import slot_name


def _labels(frames: list[Any]) -> dict[str, list[str]]:
    return {
        slot: expect(values, list, f'the value of "{slot}"')
        for frame in frames
        for slot, values in frame.get("state", {}).get("slot_values", {}).items()
    }


def holds_multiwoz(records: list[Any]) -> bool:
    """The Schema-Guided Dialogue corpus shares this layout, with other services and slots."""
    frames = [
        frame for record in records[:100] for turn in record["turns"] for frame in turn.get("frames", ())
    ]
    return (
        are_multiwoz(_labels(frames))
        and {slot_name(frame["service"]) for frame in frames if "service" in frame} <= DOMAINS
    )


def read(record: Any) -> Dialogue:
    turns = tuple(
        multiwoz_turn(entry["utterance"], system, _labels(entry["frames"]))
        for system, entry in user_turns(record["turns"])
    )
    ending = ends_badly([entry["utterance"] for entry in record["turns"]])
    return Dialogue(turns, dialogue_id(record, "dialogue_id"), multiwoz=True, ends_badly=ending)
