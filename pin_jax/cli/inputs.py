"""Knows the files that a command reads, so that its output replaces none of them."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from pin_jax.data.sources.json_input import STDIN
from pin_jax.errors import UserError

_PAGES = (".html", ".htm", ".html.gz")
_BESIDE_A_DATA_FILE = ("schema.json", "*ListFile*")


def _files_under(folder: Path) -> Iterator[Path]:
    entered = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
        entered.add(real)
        yield from (Path(parent, name) for name in names)


def _data_files(source: str) -> Iterator[Path]:
    """Any file of a data folder may be part of the corpus, apart from an earlier report."""
    from pin_jax.data.sources.catalogue import RELEASES
    from pin_jax.data.sources.downloads import fetch

    path = Path(source).expanduser()
    if source in RELEASES and not path.exists():
        path = Path(fetch(source))
    if path.is_dir():
        yield from (file for file in _files_under(path) if not file.name.lower().endswith(_PAGES))
    else:
        yield path
        yield from (file for pattern in _BESIDE_A_DATA_FILE for file in path.parent.glob(pattern))


def _model_files(model: str | None) -> Iterator[Path]:
    """Predictions and reports are often kept in a work folder, so only the model's own files count."""
    from pin_jax.runtime.folders import is_remote
    from pin_jax.storage import metadata
    from pin_jax.storage.metrics_log import EVENTS_PREFIX, METRICS_FILE
    from pin_jax.storage.stored_model import model_folder

    if not is_remote(found := model_folder(model)):
        folder = Path(found)
        names = (metadata.CONFIG_FILE, metadata.ASSETS_FILE, metadata.TRAINED_ON_FILE, metadata.WEIGHTS_FILE)
        yield from (folder / name for name in (*names, METRICS_FILE))
        yield from (file for pattern in (f"{EVENTS_PREFIX}*", ".*", ".*/*") for file in folder.glob(pattern))
        yield from _files_under(folder / "checkpoints")


def is_same_file(output: str, path: str | Path) -> bool:
    """Whether an output that exists is this file, through whichever link. `-` is standard input."""
    with contextlib.suppress(OSError, ValueError):
        read = os.fstat(sys.stdin.fileno()) if path == STDIN else Path(path).expanduser().stat()
        return os.path.samestat(Path(output).expanduser().stat(), read)
    return False


def check_output(args: argparse.Namespace, data: str | None) -> None:
    """Refuse an `--output` that is part of the data, of `--model` or of `--schema`."""
    if not Path(args.output).expanduser().is_file():
        return
    read: dict[str, Iterable[str | Path]] = {
        "the schema": [args.schema] if args.schema else [],
        "one of the model's files": _model_files(args.model),
        "the data, or a part of it": [data] if data == STDIN else _data_files(data) if data else [],
    }
    for what, files in read.items():
        if any(is_same_file(args.output, file) for file in files):
            raise UserError(f"{args.output}: that is {what}; choose another --output")
