"""Keeps each training corpus as a TFDS dataset, in a folder that several processes or hosts may share."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
from etils import epath

from pin_jax.data.dialogue import Dialogue
from pin_jax.errors import UserError
from pin_jax.runtime.cache import cache_dir
from pin_jax.runtime.tensorflow_import import import_tensorflow
from pin_jax.runtime.whole_files import written_aside

Contents = tuple[dict[str, list[Dialogue]], dict[str, Any]]
_LAST_FILE = "dataset_info.json"


def _publish(built: Path, folder: epath.Path) -> None:
    """Each file appears whole, and the one that marks the dataset complete appears last.

    Hosts that share a bucket have no lock, but they all write the same bytes, so any order is safe.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted(built.iterdir(), key=lambda file: file.name == _LAST_FILE):
        with written_aside(folder / file.name) as aside:
            aside.write_bytes(file.read_bytes())


def _store(contents: Contents, folder: epath.Path) -> None:
    from pin_jax.data.tfds_builder import build  # Imports TensorFlow, which a refused source never waits for.

    # A bucket has no file locks; this host's processes then take turns through its own cache.
    locks = cache_dir() if "://" in str(folder) else Path(folder.parent)
    locks.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(locks / f".{folder.name}.lock"):
        if not (folder / _LAST_FILE).exists():
            with tempfile.TemporaryDirectory() as scratch:
                _publish(build(*contents, Path(scratch)), folder)


def prepared(key: str, data_dir: str | None, make: Callable[[], Contents]) -> Contents:
    """The dataset stored under `key`. Where there is none, `make` runs before anything is written."""
    folder = epath.Path(data_dir or cache_dir() / "prepared").expanduser() / key
    # epath reaches buckets through TensorFlow, and would import it with its defaults.
    failures = (OSError, import_tensorflow().errors.OpError) if "://" in str(folder) else (OSError,)
    try:
        if not (folder / _LAST_FILE).exists():
            _store(make(), folder)
    except failures as error:
        raise UserError(f"cannot use {folder.parent} ({error}); set data.dir to another folder") from None
    from pin_jax.data.tfds_builder import read

    try:
        return read(folder)
    except (OSError, ValueError, import_tensorflow().errors.OpError) as error:
        cause = type(error).__name__
        raise UserError(f"the prepared corpus in {folder} is damaged ({cause}); delete that folder") from None
