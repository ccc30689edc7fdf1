"""Writes and reads prediction files. The project's own is its input with a prediction in each turn."""

import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pin_jax.data.dialogue import LISTED_NONE, Dialogue, State, filled
from pin_jax.data.readers import own
from pin_jax.data.readers.values import expect
from pin_jax.data.schema import schema_records
from pin_jax.data.sources.json_input import STDIN, File, json_values
from pin_jax.errors import UserError
from pin_jax.evaluation import outside_formats
from pin_jax.evaluation.json_output import json_line
from pin_jax.evaluation.outside_formats import Predictions
from pin_jax.runtime.whole_files import write_text


def _record(dialogue: Dialogue) -> dict[str, Any]:
    record = dialogue.record
    if record is None:
        return own.as_record(dialogue)
    if dialogue.schema and any(turn.state is not None for turn in dialogue.turns):
        # The schema says how the labels are read and compared, so `score` needs it too.
        return record | {own.NOTES: record.get(own.NOTES, {}) | {"schema": schema_records(dialogue.schema)}}
    return record


def _jsonl(pairs: Predictions, slots: Sequence[str]) -> Iterator[str]:
    for dialogue, states in pairs:
        record = _record(dialogue)
        turns = list(record["turns"])
        # A last entry in which only the system speaks has no state after it.
        for index, state in enumerate(states):
            turns[index] = turns[index] | {"predicted": filled(state)}
        yield json_line(record | {"turns": turns}) + "\n"


FORMATS = {
    "jsonl": _jsonl,
    "trade": outside_formats.trade,
    "convlab": outside_formats.convlab,
    "multiwoz-eval": outside_formats.multiwoz_eval,
}


def write_predictions(pairs: Predictions, output: str | None, format: str, slots: Sequence[str]) -> None:
    """Write each dialogue's states as they arrive, to a file or else to standard output.

    `slots` are those of the dialogues that have no schema of their own.
    """
    if format not in FORMATS:
        raise UserError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    chunks = FORMATS[format](pairs, slots)
    if output is None or output == STDIN:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
        for chunk in chunks:
            print(chunk, end="", flush=True)
    else:
        write_text(chunks, Path(output).expanduser())


def _read_own(record: Any, place: str) -> tuple[Dialogue, list[State]]:
    dialogue = own.read(record, place)
    listing_none = {slot.name for slot in dialogue.schema or () if LISTED_NONE in slot.values}
    states = []
    for number, (turn, entry) in enumerate(zip(dialogue.turns, record["turns"], strict=False), 1):
        here = f"{place}, turn {number}"
        if "predicted" not in entry and turn.state is not None:
            raise UserError(f'{here}: no "predicted" key; give a file that `predict` wrote')
        predicted = expect(entry.get("predicted", {}), dict, f'{here}: "predicted"')
        states.append(
            {slot: value for slot, value in own.read_state(predicted, here, listing_none).items() if value}
        )
    return dialogue, states


def read_predictions(path: str) -> Iterator[tuple[Dialogue, list[State]]]:
    """Labelled dialogues and their predicted states, from the `jsonl` or `trade` format."""
    for place, value in json_values(File.at(path)):
        if isinstance(value, dict) and value and all(isinstance(turns, dict) for turns in value.values()):
            yield from outside_formats.read_trade(value, place)
        elif isinstance(value, dict):
            yield _read_own(value, place)
        else:
            raise UserError(f"{place}: not predictions in the jsonl or trade format")
