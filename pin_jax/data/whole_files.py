"""Writes a file so that no reader ever sees a part of it."""

import contextlib
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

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
