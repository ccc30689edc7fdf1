"""JSON and JSON Lines from a file, an archive's member or a pipe, with errors that name the line."""

import contextlib
import gzip
import io
import itertools
import json
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pin_jax.errors import UserError

STDIN = "-"


@dataclass(frozen=True)
class File:
    """Bytes to be read, and what messages call them."""

    name: str
    open: Callable[[], Any]

    @classmethod
    def at(cls, path: str | Path) -> Self:
        if path == STDIN:
            return cls("standard input", lambda: contextlib.nullcontext(sys.stdin.buffer))
        return cls(str(path), lambda: Path(path).expanduser().open("rb"))

    @contextlib.contextmanager
    def stream(self) -> Iterator[Any]:
        try:
            with self.open() as stream:
                yield stream
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
            raise UserError(
                f"{self.name}: cannot be read: {getattr(error, 'strerror', None) or error}"
            ) from None

    @contextlib.contextmanager
    def unzipped(self) -> Iterator[Any]:
        with self.stream() as stream:
            buffered = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            yield gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered

    def text(self) -> str:
        with self.unzipped() as stream:
            return _decode(stream.read(), self.name, 1)


def _decode(content: bytes, name: str, first_line: int) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise UserError(f"{name}, line {line}: not UTF-8 text; save the file as UTF-8") from None


class Decimal(float):
    """A number that remembers how it was written: a price of 12.50 is not typed 12.5."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


# Dataframe libraries write a missing value as NaN.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        line, cause = first_line + error.lineno - 1, error.msg.removesuffix(" at")
        raise UserError(f"{name}, line {line}: broken JSON: {cause} at column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise UserError(f"{name}, line {first_line}: broken JSON: {error}") from None


def _filled_lines(stream: Iterable[bytes], name: str) -> Iterator[tuple[int, str]]:
    for number, content in enumerate(stream, 1):
        if (line := _decode(content, name, number)) and not line.isspace():
            yield number, line


def json_values(file: File) -> Iterator[tuple[str, Any]]:
    """Each value with its place: one for a JSON document, and one a line, lazily, for JSON Lines."""
    with file.unzipped() as stream:
        lines = _filled_lines(stream, file.name)
        head = list(itertools.islice(lines, 1))
        first = head[0][1].strip() if head else ""
        # A document opens a bracket that its first line leaves open. So does a broken first line of
        # JSON Lines, but there the next line opens another object.
        if first.startswith(("{", "[")) and not first.endswith("}" if first[0] == "{" else "]"):
            head += itertools.islice(lines, 1)
            (start, opening), (number, following) = head[0], head[-1]
            if len(head) > 1 and (first[0] == "[" or not following.startswith("{")):
                text = opening + "\n" * (number - start - 1) + following
                text += _decode(stream.read(), file.name, number + 1)
                yield file.name, _parse(text, file.name, start)
                return
        for number, line in itertools.chain(head, lines):
            yield f"{file.name}, line {number}", _parse(line, file.name, number)
