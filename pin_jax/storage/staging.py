"""Replaces several files of a folder together, so that after any failure all are old or all are new.

The new files are first written whole into a hidden folder. From the moment that the last one is there,
readers take them from wherever they are, and they are moved into place one by one.
"""

import contextlib
import shutil
from collections.abc import Iterator

from etils import epath

from pin_jax.runtime.folders import is_remote, write_whole

_FOLDER = ".pin-jax-staged"
_COMPLETE = "complete"


def current(folder: epath.Path, name: str) -> epath.Path:
    """The file to read under this name."""
    staged = folder / _FOLDER
    return staged / name if (staged / _COMPLETE).exists() and (staged / name).exists() else folder / name


def _settle(folder: epath.Path) -> None:
    """Move a complete set of staged files into place, and discard any other."""
    staged = folder / _FOLDER
    if (staged / _COMPLETE).exists():
        for file in [file for file in staged.iterdir() if file.name != _COMPLETE]:
            if not is_remote(folder) and (folder / file.name).exists():
                shutil.copymode(folder / file.name, file)
            file.replace(folder / file.name)
    if staged.exists():
        staged.rmtree()


@contextlib.contextmanager
def replacing(folder: epath.Path) -> Iterator[epath.Path]:
    """A folder to write into, whose files then replace those of the same names and keep their modes."""
    _settle(folder)
    staged = folder / _FOLDER
    # The new files do not have their modes yet, and some may be private. A bucket has no modes.
    staged.mkdir(mode=None if is_remote(folder) else 0o700)
    try:
        yield staged
        write_whole(staged / _COMPLETE, b"")
    finally:
        _settle(folder)
