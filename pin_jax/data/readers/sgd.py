"""The Schema-Guided Dialogue corpus: a frame for each service in play, and spellings for each value."""

import functools
from typing import Any

from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.readers.schema import service_slot
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.readers.speakers import user_turns
from pin_jax.data.readers.values import dialogue_id, expect, plain_value
from pin_jax.data.text.multiwoz_labels import slot_name

_slot = functools.lru_cache(maxsize=4096)(service_slot)


def read(record: Any, labels: SchemaLabels | None = None) -> Dialogue:
    turns = []
    # A service that a turn leaves out keeps its slots.
    accepted: dict[str, dict[str, list[str]]] = {}
    for system, entry in user_turns(record["turns"]):
        frames = {slot_name(frame["service"]): frame.get("state") for frame in entry["frames"]}
        for service, frame in frames.items():
            accepted[service] = {
                _slot(service, name): spellings
                for name, values in (frame["slot_values"] if frame else {}).items()
                if (spellings := [*filter(None, map(plain_value, expect(values, list, "a slot's value")))])
            }
        state: State = {slot: values[0] for slots in accepted.values() for slot, values in slots.items()}
        others = {slot: rest for slots in accepted.values() for slot, (_, *rest) in slots.items() if rest}
        labelled = state if any(frames.values()) else None
        turns.append(Turn(entry["utterance"], system, labelled, others or None, services=tuple(frames)))
    services = frozenset(map(slot_name, record.get("services", ()))).union(accepted)
    schema = labels.of_services(services) if labels else None
    return Dialogue(tuple(turns), dialogue_id(record, "dialogue_id"), schema=schema)
