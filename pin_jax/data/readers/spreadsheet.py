"""CSV exports, with an utterance in each row."""

import contextlib
import csv
import datetime
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pin_jax.data.limits import MAX_UTTERANCE_CHARACTERS
from pin_jax.data.readers import chat
from pin_jax.data.sources.json_input import parse
from pin_jax.data.sources.text_input import Text
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError

_CONVERSATIONS = ("conversation", "dialogue", "dialog", "conv", "chat", "session", "thread", "call", "ticket")
# Of several columns that could serve, the one that is named first here does.
_HEADERS = {
    "id": (*(f"{name}id" for name in _CONVERSATIONS), *_CONVERSATIONS, "id"),
    "speaker": ("speaker", "role", "sender", "author", "from", "who", "participant"),
    "text": ("text", "utterance", "message", "content", "messagetext", "body"),
    "state": ("state", "dialoguestate", "beliefstate"),
    "order": ("turn", "turnid", "turnnumber", "turnindex", "timestamp", "createdat", "sentat", "datetime"),
}
_SIDES = chat.SIDES | {"system": chat.SYSTEM}
_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE = 50
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d", '""')


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    columns: dict[str, int]
    """Where each of `_HEADERS` is."""


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def find_header(text: Text) -> Header | None:
    """The first line that names a speaker's and a text's column. A title may stand above it."""
    for number, line in enumerate(itertools.islice(io.StringIO(text.head), _MOST_LINES_ABOVE), 1):
        for delimiter in _DELIMITERS:
            names = [tidy(name) for name in next(csv.reader([line[:10_000]], delimiter=delimiter), [])]
            keys = list(map(_key, names))
            found = {role: [key for key in known if key in keys] for role, known in _HEADERS.items()}
            if found["speaker"] and found["text"]:
                columns = {role: keys.index(known[0]) for role, known in found.items() if known}
                for column in (column for column in columns.values() if keys.count(keys[column]) > 1):
                    raise UserError(f'{text.name}, line {number}: two columns are named "{names[column]}"')
                return Header(number, delimiter, names, columns)
    return None


def _rows(text: Text, header: Header) -> Iterator[tuple[str, list[str]]]:
    """The rows under the header, each with its place and with a cell for every column."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_UTTERANCE_CHARACTERS))
    lines = itertools.islice(text.lines(), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    keys, width = list(map(_key, header.names)), len(header.names)
    named = max(column for column, name in enumerate(header.names, 1) if name)
    while True:
        place = f"{text.name}, line {header.line + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise UserError(f'{place}: broken CSV ({error}); write a " inside a quoted cell twice') from None
        if any(cells[named:]):
            raise UserError(
                f"{place}: has a cell under no header; put quotes around a text that has {header.delimiter!r}"
            )
        cells = (cells + [""] * width)[:width]
        # Joined exports repeat their header.
        if _key(cells[header.columns["speaker"]]) != keys[header.columns["speaker"]]:
            yield place, cells


def _message(cells: list[str], header: Header, place: str) -> chat.Message:
    columns = header.columns
    taken = [columns.get(role) for role in ("id", "speaker", "text", "state")]
    others: dict[str, Any] = {
        name: cell
        for column, (name, cell) in enumerate(zip(header.names, cells, strict=True))
        if name and cell and column not in taken
    }
    # Under a key of their own, no column is mistaken for a part of the project's format.
    others = {"columns": others} if others else {}
    if "state" in columns and (state := cells[columns["state"]]):
        # A spreadsheet program curls the quotes that are typed into it.
        typed = state if '"' in state else state.translate(_STRAIGHT_QUOTES)
        others["state"] = parse(typed, f'{place}: the cell under "{header.names[columns["state"]]}"')
    return chat.side_of(cells[columns["speaker"]], _SIDES, place), cells[columns["text"]], others, place


def _in_order(messages: list[chat.Message], header: Header) -> list[chat.Message]:
    """By their numbers or ISO times where every row has one, since exports often put the newest first."""
    if "order" in header.columns:
        name = header.names[header.columns["order"]]
        marks = [others.get("columns", {}).get(name, "") for _, _, others, _ in messages]
        for convert in (float, datetime.datetime.fromisoformat):
            with contextlib.suppress(ValueError, TypeError):
                keys: list[Any] = list(map(convert, marks))
                # Rows that tie keep their order, or its reverse where the newest comes first.
                rows = range(len(keys))[:: -1 if keys[0] > keys[-1] else 1]
                return [messages[row] for row in sorted(rows, key=keys.__getitem__)]
    return messages


def own_records(text: Text, header: Header | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each conversation in the project's format, with its place. Their rows may be interleaved."""
    if header is None or "id" not in header.columns:
        missing = "column says which conversation a row belongs to" if header else "line is a header"
        raise UserError(
            f"{text.name}: no {missing}; name the columns Conversation ID, Speaker, Text and optionally State"
        )
    conversations: dict[str, list[chat.Message]] = {}
    name = ""
    for place, cells in _rows(text, header):
        # A merged cell is exported in its first row only.
        name = cells[header.columns["id"]] or name
        if any(
            cells[header.columns[role]] for role in ("speaker", "text", "state") if role in header.columns
        ):
            conversations.setdefault(name, []).append(_message(cells, header, place))
    if conversations and not any(words for messages in conversations.values() for _, words, _, _ in messages):
        raise UserError(f'{text.name}: the column "{header.names[header.columns["text"]]}" is empty')
    sides = {messages[0][0] for messages in conversations.values()}
    if len(sides) > 1 and all(len(messages) == 1 for messages in conversations.values()):
        column = header.names[header.columns["id"]]
        raise UserError(f'{text.name}: "{column}" differs in every row; add a column Conversation ID')
    for name, messages in conversations.items():
        turns, _ = chat.paired(_in_order(messages, header))
        yield f"{messages[0][3]}, conversation {name!r}", {"id": name, "turns": turns}
