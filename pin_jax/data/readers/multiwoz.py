"""MultiWOZ 2.0, 2.1 and 2.4 as released: a log in which user and system alternate."""

from collections.abc import Iterator
from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.speakers import ends_badly
from pin_jax.data.readers.values import dialogue_id, raw_state
from pin_jax.data.text.multiwoz_labels import prepared_state


def _labels(metadata: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for domain, parts in metadata.items():
        for name, value in parts["book"].items():
            if value and name != "booked":
                yield f"{domain}-book {name}", value
        for name, value in parts["semi"].items():
            if value:
                yield f"{domain}-{name}", value


def read(record: Any) -> Dialogue:
    log = record["log"]
    turns = []
    for index in range(0, len(log), 2):
        # The state after a user's utterance is kept with the system's answer.
        raw = raw_state(_labels(log[index + 1]["metadata"])) if index + 1 < len(log) else None
        state = None if raw is None else prepared_state(raw.items())
        turns.append(Turn(log[index]["text"], log[index - 1]["text"] if index else "", state, raw_state=raw))
    ending = ends_badly([entry["text"] for entry in log])
    return Dialogue(tuple(turns), dialogue_id(record, "id"), multiwoz=True, ends_badly=ending)
