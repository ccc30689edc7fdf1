"""Recognises a file's layout by its content, and reads it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.limits import check_limits
from pin_jax.data.readers import convlab, multiwoz, multiwoz22, own, sgd, simulated, trade, woz
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.sources.json_input import File, json_values
from pin_jax.errors import UserError

Reader = Callable[[Any], Dialogue]
_OTHER_SPLIT_NAMES = {"validation": "dev", "val": "dev"}


@contextlib.contextmanager
def malformed(place: str) -> Iterator[None]:
    """Published layouts are read as they are documented; whatever differs is reported here."""
    try:
        yield
    except KeyError as error:
        raise UserError(f'{place}: no "{error.args[0]}" key') from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise UserError(f"{place}: a value has the wrong type or length ({error})") from None
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _first(values: Any) -> dict[str, Any]:
    first = values[0] if isinstance(values, list) and values else None
    return first if isinstance(first, dict) else {}


def _published_reader(records: list[Any], labels: SchemaLabels | None) -> Reader | None:
    record = _first(records)
    turn = _first(record.get("turns"))
    if "user" in turn:
        return None
    if "log" in record:
        return multiwoz.read
    if _first(record.get("dialogue")).keys() & {"transcript", "system_transcript"}:
        return trade.read if trade.holds_multiwoz(records) else woz.read
    if "frames" in turn:
        return (
            multiwoz22.read
            if multiwoz22.holds_multiwoz(records)
            else functools.partial(sgd.read, labels=labels)
        )
    if "user_utterance" in turn and "dialogue_state" in turn:
        return simulated.read
    return convlab.read if "data_split" in record and "speaker" in turn else None


def _read_published(reader: Reader, record: Any, place: str) -> Dialogue:
    with malformed(place):
        dialogue = reader(record)
        for turn in dialogue.turns:
            if not isinstance(turn.user, str) or not isinstance(turn.system, str):
                raise UserError("an utterance must be a string")
    return dialogue


def _records(value: Any, place: str) -> list[Any]:
    if isinstance(value, dict) and "turns" not in value and "log" in _first(list(value.values())):
        with malformed(place):
            return [record | {"id": name} for name, record in value.items()]
    return value if isinstance(value, list) else [value]


def read_value(
    value: Any, place: str, changes: bool = False, labels: SchemaLabels | None = None
) -> Iterator[tuple[str | None, Dialogue]]:
    """The dialogues of one JSON value, each with the split that it names itself, if any."""
    records = _records(value, place)
    with malformed(place):
        reader = _published_reader(records, labels)
    for number, record in enumerate(records, 1):
        here = place if record is value else f"{place}, dialogue {number}"
        dialogue = (
            _read_published(reader, record, here)
            if reader
            else own.read(record, here, changes, labels.listing_none if labels else ())
        )
        check_limits(dialogue, here)
        if labels:
            dialogue = labels.applied(dialogue, here)
        split = str(record.get("data_split", "train")) if reader is convlab.read else None
        yield split and _OTHER_SPLIT_NAMES.get(split, split), dialogue


def read_file(
    file: File, changes: bool = False, labels: SchemaLabels | None = None
) -> Iterator[tuple[str | None, Dialogue]]:
    for place, value in json_values(file):
        yield from read_value(value, place, changes, labels)
