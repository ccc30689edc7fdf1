"""Folders that are on a disk or in a bucket."""

import contextlib
import os
import re
from collections.abc import Iterator

from etils import epath

from pin_jax.errors import UserError
from pin_jax.runtime.tensorflow_import import has_tensorflow, import_tensorflow
from pin_jax.runtime.whole_files import written_aside


def is_remote(path: epath.PathLike) -> bool:
    """Whether it is in a bucket, which has neither appends nor file locks."""
    return "://" in os.fspath(path)


def locate(path: epath.PathLike) -> epath.Path:
    """The absolute form, which Orbax needs."""
    name = os.fspath(path)
    if not is_remote(name):
        return epath.Path(os.path.abspath(os.path.expanduser(name)))
    if not name.startswith("gs://"):
        raise UserError(f"{name}: a folder must be local or start with gs://")
    if has_tensorflow():
        # epath reaches buckets through TensorFlow, and would import it with its defaults.
        import_tensorflow()
    return epath.Path(name)


def write_whole(file: epath.Path, content: bytes) -> None:
    """Write so that no reader ever sees a part of the file, even after a crash."""
    if is_remote(file):
        file.write_bytes(content)
        return
    with written_aside(file) as aside, open(aside, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


@contextlib.contextmanager
def reported(problem: str) -> Iterator[None]:
    """Turn a failure to read or write into a short error.

    A disk, a bucket, Orbax and a zip file each raise their own kinds, some of them a bare `Exception`.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # TensorStore puts the system's own words in the middle of a page of context.
        system = re.search(r"\[OS error \d+: ([^\]]+)\]", str(error))
        first_line = str(error).partition("\n")[0].partition(" [")[0][:300]
        cause = system[1] if system else getattr(error, "strerror", None) or first_line
        raise UserError(f"{problem} ({cause or type(error).__name__})") from None
