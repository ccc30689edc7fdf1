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
    def stream(self) -> Iterator[io.BufferedIOBase]:
        try:
            with self.open() as stream:
                yield stream
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
            raise UserError(
                f"{self.name}: cannot be read: {getattr(error, 'strerror', None) or error}"
            ) from None

    def lines(self) -> Iterator[str]:
        """The lines of UTF-8 text, which may be gzipped, read as they are asked for."""
        with self.stream() as stream:
            buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)  # type: ignore[type-var]
            lines = gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered
            for number, line in enumerate(lines, 1):
                try:
                    yield line.decode("utf-8-sig")
                except UnicodeDecodeError:
                    raise UserError(f"{self.name}, line {number}: not UTF-8 text; save it as UTF-8") from None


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


def _parse_lines(lines: Iterable[str], name: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield f"{name}, line {number}", _parse(line, name, number)


def json_values(file: File) -> Iterator[tuple[str, Any]]:
    """Each value with its place: one for a JSON document, and one a line, lazily, for JSON Lines."""
    lines = file.lines()
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    else:
        return
    first = head[-1].strip()
    # A document that spans lines opens with a bracket that its first line does not close.
    if first.startswith(("{", "[")) and not first.endswith("}" if first[0] == "{" else "]"):
        head.append(next(lines, ""))
        if first[0] == "[" or not head[-1].startswith("{"):
            yield file.name, _parse("".join(itertools.chain(head, lines)), file.name, 1)
            return
    yield from _parse_lines(itertools.chain(head, lines), file.name)
