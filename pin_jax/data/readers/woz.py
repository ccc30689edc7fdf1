"""WOZ 2.0 in English, German and Italian, and DSTC2, which labels only each turn's changes."""

from typing import Any

from pin_jax.data.dialogue import DONTCARE, Dialogue, State, Turn
from pin_jax.data.readers.values import dialogue_id, expect, plain_state

_SAME_VALUES = {"center": "centre", "es ist egal": DONTCARE, "non importa": DONTCARE}


def _is_request(word: str) -> bool:
    return word.strip().lower() == "request"


def read(record: Any) -> Dialogue:
    turns = []
    state: State = {}
    for turn in record["dialogue"]:
        # What the user requests is no part of the goal.
        if "belief_state" in turn:
            informed = [belief for belief in turn["belief_state"] if not _is_request(belief["act"])]
            state = plain_state(pair for belief in informed for pair in belief["slots"])
        else:
            state = state | plain_state(pair for pair in turn["turn_label"] if not _is_request(pair[0]))
        state = {slot: _SAME_VALUES.get(value, value) for slot, value in state.items()}
        heard = expect(turn["asr"][0][0], str, "a hypothesis") if turn.get("asr") else None
        turns.append(Turn(turn["transcript"], turn["system_transcript"], state, asr=heard))
    return Dialogue(tuple(turns), dialogue_id(record, "dialogue_idx"))
