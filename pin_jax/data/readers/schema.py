"""Schema files: the project's own, and those of the Schema-Guided Dialogue corpus and MultiWOZ 2.2."""

import difflib
import os
from collections.abc import Iterator
from typing import Any

from pin_jax.data.dialogue import DONTCARE, LISTED_NONE, NONE
from pin_jax.data.limits import MAX_SLOTS, check_schema_limits
from pin_jax.data.readers.values import expect, plain_value, required, scalar_text
from pin_jax.data.schema import TYPES, Schema, Slot
from pin_jax.data.sources.json_input import File, json_values
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError

_KEYS = ("name", "description", "values", "type", "service")


def _optional_text(record: dict[str, Any], key: str, place: str) -> str:
    return "" if record.get(key) is None else tidy(expect(record[key], str, f'{place}: "{key}"'))


def _values(written: Any, what: str) -> tuple[str, ...]:
    """The values without repeats, and without `dontcare`, which every slot may take."""
    values: dict[str, str] = {}
    for entry in expect(written, list, what):
        value = plain_value(tidy(scalar_text(entry, f"{what}: a value")))
        if not value:
            raise UserError(f"{what}: a value is empty")
        if value != DONTCARE:
            values.setdefault(value.casefold(), LISTED_NONE if value == NONE else value)
    return tuple(values.values())


def _name(record: Any, key: str, place: str) -> str:
    if name := slot_name(required(expect(record, dict, place), key, str, place)):
        return name
    raise UserError(f'{place}: "{key}" is empty')


def _own_slot(record: Any, place: str) -> Slot:
    name = _name(record, "name", place)
    place = f"{place} ({name})"
    for key in record:
        if key not in _KEYS and (near := difflib.get_close_matches(key.lower(), _KEYS, 1, 0.55)):
            raise UserError(f'{place}: unknown key "{key}"; did you mean "{near[0]}"?')
    if "enum" in record or "options" in record or "choices" in record:
        raise UserError(f'{place}: list the values of a slot under "values"')
    kind = _optional_text(record, "type", place).lower() or "text"
    if kind not in TYPES:
        raise UserError(f"{place}: unknown type {kind!r}; choose from {', '.join(TYPES)}")
    values = () if record.get("values") is None else _values(record["values"], f'{place}: "values"')
    description, service = (_optional_text(record, key, place) for key in ("description", "service"))
    return Slot(name, description, values, kind, service)


def service_slot(service: str, name: str) -> str:
    """The name of a service's slot. MultiWOZ 2.2 has written the service in front already."""
    return slot_name(name if name.lower().startswith(f"{service.lower()}-") else f"{service}-{name}")


def _fillable(record: dict[str, Any], place: str) -> set[str] | None:
    """The slots that the service's intents take. The others only ever appear in the system's answers."""
    names: set[str] = set()
    intents = expect(record.get("intents") or [], list, f'{place}: "intents"')
    for intent in intents:
        for key in ("required_slots", "optional_slots"):
            listed = expect(intent, dict, f"{place}: an intent").get(key) or []
            for name in listed if isinstance(listed, dict) else expect(listed, list, f'{place}: "{key}"'):
                names.add(expect(name, str, f'{place}: each of "{key}"'))
    return names if intents else None


def _service_slots(record: Any, place: str) -> Iterator[Slot]:
    service = _name(record, "service_name", place)
    place = f"{place} ({service})"
    fillable, about = _fillable(record, place), _optional_text(record, "description", place)
    for number, slot in enumerate(required(record, "slots", list, place), 1):
        here = f"{place}, slot {number}"
        name = service_slot(service, _name(slot, "name", here))
        if fillable is None or slot["name"] in fillable:
            listed = slot.get("possible_values") if slot.get("is_categorical") else None
            values = _values(listed or [], f'{here}: "possible_values"')
            yield Slot(name, _optional_text(slot, "description", here), values, service=about)


def _is_service(record: Any) -> bool:
    return isinstance(record, dict) and "service_name" in record


def schema_from(value: Any, place: str = "the schema", most_slots: int = MAX_SLOTS) -> Schema:
    """The checked schema of a parsed file: `{"slots": [...]}`, that list alone, or a list of services."""
    if isinstance(value, dict):
        value = [value] if _is_service(value) else required(value, "slots", list, place)
    if not isinstance(value, list):
        raise UserError(f'{place}: a schema is an object with a list of "slots"')
    slots: dict[str, Slot] = {}
    for number, record in enumerate(value, 1):
        for slot in (
            _service_slots(record, f"{place}, service {number}")
            if _is_service(value[0])
            else [_own_slot(record, f"{place}, slot {number}")]
        ):
            if slots.setdefault(slot.name, slot) is not slot:
                raise UserError(f'{place}: the slot "{slot.name}" is given twice')
            if len(slots) > most_slots:
                raise UserError(f"{place}: has more than {most_slots:,} slots, which is the limit")
    if not slots:
        raise UserError(f"{place}: has no slots")
    schema = tuple(slots.values())
    check_schema_limits(schema, place)
    return schema


def schema_in(file: File, most_slots: int = MAX_SLOTS) -> Schema:
    values = [value for _, value in json_values(file)]
    # A long list comes in pieces, and JSON Lines has a slot or a service on each line.
    records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    return schema_from(values[0] if len(values) == 1 else records, file.name, most_slots)


def read_schema(path: str | os.PathLike[str]) -> Schema:
    """The checked schema of a file in either format."""
    return schema_in(File.at(os.fspath(path)))
