"""The layout of MultiWOZ 2.0, 2.1 and 2.4: a log in which user and system alternate."""

from collections.abc import Iterator
from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.multiwoz_states import EMPTY, are_multiwoz, multiwoz_turn
from pin_jax.data.readers.speakers import ends_badly
from pin_jax.data.readers.values import dialogue_id, plain_turn

_EMPTY = (*EMPTY, "未提及")
"""The last is "not mentioned" in the Chinese translation."""


def _entries(metadata: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for domain, parts in metadata.items():
        yield from ((f"{domain}-book {name}", v) for name, v in parts["book"].items() if name != "booked")
        yield from ((f"{domain}-{name}", value) for name, value in parts["semi"].items())


def _labels(metadata: dict[str, Any]) -> dict[str, list[str]]:
    """MultiWOZ 2.2's converter writes each value as a list of spellings."""
    return {
        slot: value if isinstance(value, list) else [value]
        for slot, value in _entries(metadata)
        if value and value not in _EMPTY
    }


def holds_multiwoz(records: list[Any]) -> bool:
    answers = (entry for record in records[:100] for entry in record["log"][1::2])
    return are_multiwoz({slot for entry in answers for slot, _ in _entries(entry["metadata"])})


def read(record: Any, multiwoz: bool = True) -> Dialogue:
    log = record["log"]
    turns = []
    for index in range(0, len(log), 2):
        user, system = log[index]["text"], log[index - 1]["text"] if index else ""
        # The state after a user's utterance is kept with the system's answer.
        if index + 1 < len(log):
            labels = _labels(log[index + 1]["metadata"])
            turns.append(
                multiwoz_turn(user, system, labels) if multiwoz else plain_turn(user, system, labels)
            )
        else:
            turns.append(Turn(user, system))
    ending = multiwoz and ends_badly([entry["text"] for entry in log])
    return Dialogue(tuple(turns), dialogue_id(record, "id"), multiwoz=multiwoz, ends_badly=ending)
