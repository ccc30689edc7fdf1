"""The Schema-Guided Dialogue corpus: a frame for each service in play, and spellings for each value."""

import functools
from typing import Any

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.readers.schema import service_slot
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.readers.speakers import user_turns
from pin_jax.data.readers.values import Accepted, accepted_values, dialogue_id, split_accepted
from pin_jax.data.text.multiwoz_labels import slot_name

_slot = functools.lru_cache(maxsize=4096)(service_slot)


def read(record: Any, labels: SchemaLabels | None = None) -> Dialogue:
    turns = []
    # A service that a turn leaves out keeps its slots.
    by_service: dict[str, Accepted] = {}
    for system, entry in user_turns(record["turns"]):
        frames = {slot_name(frame["service"]): frame.get("state") for frame in entry["frames"]}
        for service, frame in frames.items():
            labels_now = frame["slot_values"].items() if frame else ()
            by_service[service] = {
                _slot(service, name): accepted_values(v, "a value") for name, v in labels_now
            }
        state, others = split_accepted(
            {slot: v for slots in by_service.values() for slot, v in slots.items()}
        )
        labelled = state if any(frames.values()) or not frames else None
        turns.append(Turn(entry["utterance"], system, labelled, others or None, services=tuple(frames)))
    services = frozenset(map(slot_name, record.get("services", ()))).union(by_service)
    schema = labels.of_services(services) if labels else None
    return Dialogue(tuple(turns), dialogue_id(record, "dialogue_id"), schema=schema)
