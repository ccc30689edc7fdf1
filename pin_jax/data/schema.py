"""The slots to track, each with a description and the values that it may take."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

TYPES = ("text", "integer", "time", "weekday")


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    description: str = ""
    values: tuple[str, ...] = ()
    """A slot that lists values is closed: it gives one of them, or `dontcare`."""
    type: str = "text"
    """One of `TYPES`."""
    service: str = ""
    """A description of the service or domain that the slot belongs to."""


Schema = tuple[Slot, ...]


def schema_records(schema: Schema) -> list[dict[str, Any]]:
    """The slots as JSON values, without the fields that are at their defaults."""
    usual = asdict(Slot(""))
    return [
        {
            key: list(value) if key == "values" else value
            for key, value in asdict(slot).items()
            if value != usual[key]
        }
        for slot in schema
    ]


def schema_of(records: Iterable[dict[str, Any]]) -> Schema:
    """The inverse of `schema_records`, for records that need no checking."""
    return tuple(replace(slot := Slot(**record), values=tuple(slot.values)) for record in records)
