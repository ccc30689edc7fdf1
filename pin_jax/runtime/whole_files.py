"""Writes a file so that no reader ever sees a part of it."""

import contextlib
import uuid
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from pin_jax.errors import UserError

if TYPE_CHECKING:
    from pathlib import Path

    from etils import epath

AnyPath = TypeVar("AnyPath", "Path", "epath.Path")


@contextlib.contextmanager
def written_aside(target: AnyPath) -> Iterator[AnyPath]:
    """A path to write to, which takes the target's place on success and vanishes on an error."""
    aside = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield aside
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)


def write_text(chunks: Iterable[str], output: "Path") -> None:
    """Write aside and rename, so that an error leaves nothing and the output may be the input."""
    # A device or a pipe is not to be replaced by a file.
    in_place = output.exists() and not output.is_file()
    destination = contextlib.nullcontext(output) if in_place else written_aside(output.resolve())
    try:
        with destination as path, path.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(chunks)
    except OSError as error:
        raise UserError(f"{output}: cannot be written: {error.strerror}") from None
