"""Text from a file, an archive's member or a pipe, a block at a time."""

import codecs
import contextlib
import gzip
import io
import json
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pin_jax.data.limits import MAX_RECORD_CHARACTERS
from pin_jax.errors import UserError

STDIN = "-"
BLOCK = 1 << 20


def too_long(place: str, what: str) -> UserError:
    return UserError(f"{place}: {what} has over {MAX_RECORD_CHARACTERS:,} characters, which is the limit")


class Text:
    """A stream in UTF-8, UTF-16 or UTF-32, with one kind of line ending."""

    def __init__(self, stream: Any, name: str, is_pipe: bool) -> None:
        self.name, self._stream, self._is_pipe = name, stream, is_pipe
        self._encoding = json.detect_encoding(stream.peek(4)[:4])
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(), True)
        self._line, self._unread = 1, ""
        self.head = self._unread = self.read()
        """The first block, by which a layout can be recognised. `read` gives it too."""

    def _decode(self, content: bytes) -> str:
        try:
            text = self._decoder.decode(content, final=not content)
        except UnicodeDecodeError as error:
            line = self._line + error.object.count(b"\n", 0, error.start)
            raise UserError(f"{self.name}, line {line}: not UTF-8 text; save the file as UTF-8") from None
        self._line += text.count("\n")
        return text

    def read(self, size: int = BLOCK) -> str:
        """About `size` characters, or none at the end. A pipe gives the whole lines that have arrived."""
        parts, count, self._unread = [self._unread], len(self._unread), ""
        while count < size and not (self._is_pipe and parts[-1].endswith("\n")):
            content = self._stream.read1(BLOCK) if self._is_pipe else self._stream.read(BLOCK)
            parts.append(self._decode(content))
            count += len(parts[-1])
            if not content:
                break
        return "".join(parts)

    def lines(self) -> Iterator[str]:
        rest = ""
        while block := self.read():
            *lines, rest = (rest + block).split("\n")
            yield from (f"{line}\n" for line in lines)
            if len(rest) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{self.name}, line {self._line}", "the line")
        yield rest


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

    @contextlib.contextmanager
    def text(self) -> Iterator[Text]:
        with self.unzipped() as stream:
            yield Text(stream, self.name, is_pipe=not stream.seekable())
