"""Recognises a file's layout by its content, and reads it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.limits import check_limits
from pin_jax.data.readers import (
    chat,
    convlab,
    hugging_face,
    multiwoz,
    multiwoz22,
    own,
    sgd,
    simulated,
    spreadsheet,
    trade,
    woz,
)
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.sources.json_input import values_in
from pin_jax.data.sources.split_names import is_table
from pin_jax.data.sources.text_input import File, Text
from pin_jax.errors import UserError

Reader = Callable[[Any], Dialogue]
_OTHER_SPLIT_NAMES = {"validation": "dev", "val": "dev"}


class Reading(NamedTuple):
    """How labels are to be read."""

    changes: bool = False
    labels: SchemaLabels | None = None
    corrected: bool = False
    """Whether the predictions of a turn without a state are its labels."""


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
    if "user" in turn or "messages" in record:
        return None
    if "log" in record:
        return functools.partial(multiwoz.read, multiwoz=multiwoz.holds_multiwoz(records))
    if _first(record.get("dialogue")).keys() & {"transcript", "system_transcript"}:
        return trade.read if trade.holds_multiwoz(records) else woz.read
    if "frames" in turn:
        is_multiwoz = multiwoz22.holds_multiwoz(records)
        return multiwoz22.read if is_multiwoz else functools.partial(sgd.read, labels=labels)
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


def _read_own(record: Any, place: str, reading: Reading) -> Dialogue:
    if isinstance(record, dict) and "messages" in record and "turns" not in record:
        record = chat.as_own_record(record, place)
    listing_none = reading.labels.listing_none if reading.labels else ()
    return own.read(record, place, reading.changes, listing_none, reading.corrected)


def _records(value: Any) -> list[Any]:
    if isinstance(value, dict) and "turns" not in value and "log" in _first(list(value.values())):
        return [record | {"id": name} for name, record in value.items()]
    if chat.is_message(_first(value)):
        return [{"messages": value}]
    records = value if isinstance(value, list) else [value]
    return [hugging_face.as_released(record) if hugging_face.is_row(record) else record for record in records]


def _values(text: Text) -> Iterator[tuple[str, Any]]:
    """The file's JSON values or, for a spreadsheet, its conversations in the project's format."""
    is_json = text.head.lstrip().startswith(("{", "["))
    header = spreadsheet.find_header(text) if is_table(text.name) or not is_json else None
    if header or (is_table(text.name) and not is_json):
        return spreadsheet.own_records(text, header)
    return values_in(text)


def read_file(file: File, reading: Reading) -> Iterator[tuple[str | None, Dialogue]]:
    """The dialogues of a file, each with the split that it names itself, if any."""
    reader, number, last_place = None, 0, None
    with file.text() as text:
        for place, value in _values(text):
            with malformed(place):
                records = _records(value)
                # The pieces of one long value have one layout.
                if place != last_place or reader is None:
                    reader = _published_reader(records, reading.labels)
            number, last_place = number if place == last_place else 0, place
            for record in records:
                number += 1
                here = place if record is value else f"{place}, dialogue {number}"
                dialogue = (
                    _read_published(reader, record, here) if reader else _read_own(record, here, reading)
                )
                check_limits(dialogue, here)
                if reading.labels:
                    dialogue = reading.labels.applied(dialogue, here)
                split = str(record.get("data_split", "train")) if reader is convlab.read else None
                yield split and _OTHER_SPLIT_NAMES.get(split, split), dialogue
