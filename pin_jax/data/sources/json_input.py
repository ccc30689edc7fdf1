"""JSON documents, JSON Lines and any other stream of JSON values, with errors that name the line."""

import json
import re
from collections.abc import Iterator
from typing import Any, Self

from pin_jax.data.limits import MAX_RECORD_CHARACTERS
from pin_jax.data.sources.text_input import BLOCK, STDIN, File, Text, too_long
from pin_jax.errors import UserError

__all__ = ["STDIN", "Decimal", "File", "json_values", "parse", "values_in"]

_PIECE = 8 * BLOCK
_SPACE = re.compile(r"\s*")
# Joined files have byte-order marks inside them, and lines copied from a list end in commas.
_GAP = re.compile(r"[\s,\ufeff]*")
_SLIPS = {
    **dict.fromkeys("/#", "JSON has no comments"),
    **dict.fromkeys("'\u201c\u201d", 'JSON has only straight double quotes, "'),
    "`": "remove the Markdown fence",
}
_LONGEST_TOKEN = len(r"\ud83d\ude00")


class Decimal(float):
    """A number that remembers how it was written: a price of 12.50 is not typed 12.5."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


# Dataframe libraries write a missing value as NaN.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)


def _cause(error: Exception) -> str:
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)


def parse(text: str, what: str) -> Any:
    """The value of a short text, such as a spreadsheet's cell."""
    try:
        return _DECODER.decode(text)
    except (RecursionError, ValueError) as error:
        raise UserError(f"{what} is not JSON ({_cause(error)}): {text[:40]!r}") from None


class _TooLong(Exception):
    pass


class _Scanner:
    """Holds only the text of the value that it is parsing."""

    def __init__(self, text: Text) -> None:
        self._text, self._buffer, self._at = text, "", 0
        self._line, self._counted, self._column = 1, 0, 0

    @property
    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _column_of(self, position: int) -> int:
        start = self._buffer.rfind("\n", 0, position) + 1
        return position - start + (0 if start else self._column)

    def _read_more(self) -> bool:
        pending = len(self._buffer) - self._at
        # A value is parsed again from its start, so the buffer grows fast.
        block = self._text.read(max(BLOCK, min(7 * pending, MAX_RECORD_CHARACTERS - pending)))
        if block:
            self._line, self._column = self.line, self._column_of(self._at)
            self._buffer, self._at, self._counted = self._buffer[self._at :] + block, 0, 0
        return bool(block)

    def peek(self, skip: re.Pattern[str] = _SPACE) -> str:
        """The next character that counts, or none at the end."""
        while True:
            self._at = skip.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _broken(self, cause: str, position: int) -> UserError:
        line = self.line + self._buffer.count("\n", self._at, position)
        column, found = self._column_of(position) + 1, self._buffer[position : position + 1]
        # A line of JSON Lines that is cut short shows only where the next one starts.
        if line > self.line and (not found or (found == "{" and column == 1)):
            where = f"line {line}" if found else "the end of the file"
            line, cause = self.line, f"what starts here is not closed ({cause} at {where})"
        else:
            before = self._buffer[max(0, position - 200) : position].rstrip()
            slip = (
                "remove the comma before it" if found in "]}" and before.endswith(",") else _SLIPS.get(found)
            )
            cause = f"{cause} at column {column}" + f"; {slip}" * bool(slip and found)
        return UserError(f"{self._text.name}, line {line}: broken JSON: {cause}")

    def take(self, characters: str) -> str:
        if not (found := self.peek()) or found not in characters:
            raise self._broken(f"Expecting {' or '.join(map(repr, characters))}", self._at)
        self._at += 1
        return found

    def value(self) -> tuple[Any, int]:
        """The next value, and its length."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                rest = self._buffer[error.pos : error.pos + _LONGEST_TOKEN + 1]
                is_cut = "Unterminated" in error.msg or (len(rest) <= _LONGEST_TOKEN and "\n" not in rest)
                if is_cut and len(self._buffer) - self._at >= MAX_RECORD_CHARACTERS:
                    raise _TooLong from None
                if not (is_cut and self._read_more()):
                    raise self._broken(_cause(error), error.pos) from None
            except (RecursionError, ValueError) as error:
                raise self._broken(_cause(error), self._at) from None
            else:
                length, self._at = end - self._at, end
                return value, length

    def pieces(self) -> Iterator[Any]:
        """A list or an object as one or more smaller ones, so that a corpus is never in memory whole."""
        kind, closing = (list, "]") if self.take("[{") == "[" else (dict, "}")
        entries: list[Any] = []
        size = 0
        while self.peek() != closing:
            if size > _PIECE:
                yield kind(entries)
                entries, size = [], 0
            entry, length = self.value()
            if kind is dict:
                self.take(":")
                member, length = self.value()
                entry = (str(entry), member)
            entries.append(entry)
            size += length
            if self.peek() != closing:
                self.take(f",{closing}")
        self.take(closing)
        yield kind(entries)


def values_in(text: Text) -> Iterator[tuple[str, Any]]:
    """Each value with its place, lazily. A very long list or object comes in pieces that share a place."""
    scanner, is_first = _Scanner(text), True
    while opening := scanner.peek(_GAP):
        start = scanner.line
        place = f"{text.name}, line {start}"
        try:
            if opening != "[":
                try:
                    value, _ = scanner.value()
                except _TooLong:
                    if opening != "{":
                        raise
                else:
                    yield text.name if is_first and scanner.line > start else place, value
                    continue
            yield from ((text.name if is_first else place, piece) for piece in scanner.pieces())
        except _TooLong:
            raise too_long(f"{text.name}, line {scanner.line}", "a dialogue") from None
        finally:
            is_first = False


def json_values(file: File) -> Iterator[tuple[str, Any]]:
    with file.text() as text:
        yield from values_in(text)
