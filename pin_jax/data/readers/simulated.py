"""Sim-M and Sim-R."""

from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.values import dialogue_id, plain_state


def read(record: Any) -> Dialogue:
    turns = tuple(
        Turn(
            user=turn["user_utterance"]["text"],
            system=turn["system_utterance"]["text"] if "system_utterance" in turn else "",
            state=plain_state((label["slot"], label["value"]) for label in turn["dialogue_state"]),
        )
        for turn in record["turns"]
    )
    return Dialogue(turns, dialogue_id(record, "dialogue_id"))
