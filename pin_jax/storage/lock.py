"""Keeps a second trainer out of a work folder: a file lock on a disk, a lease in a bucket."""

import contextlib
import json
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator

import filelock
from etils import epath

from pin_jax.errors import UserError
from pin_jax.runtime.folders import is_remote

LEASE_SECONDS = 60.0
_RENEWALS_A_LEASE = 6
_RECORD_BYTES = 128
logger = logging.getLogger(__name__)


def _in_use(folder: epath.Path) -> UserError:
    return UserError(f"another trainer is running in {folder}; stop it, or choose another --workdir")


def _expiry(record: bytes | None) -> float:
    """A record that cannot be read may be a live trainer's, so it is watched for the length of a lease."""
    try:
        return 0 if record is None else float(json.loads(record)["expires"])
    except (ValueError, KeyError, TypeError):
        return math.inf


class _Lease:
    """A file that names its owner and the time at which it expires, unless the owner renews it."""

    def __init__(self, folder: epath.Path) -> None:
        self._file = folder / "lease.json"
        self._owner = uuid.uuid4().hex
        self._interval = LEASE_SECONDS / _RENEWALS_A_LEASE
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def _read(self) -> bytes | None:
        return self._file.read_bytes() if self._file.exists() else None

    def _write(self) -> None:
        record = json.dumps({"owner": self._owner, "expires": time.time() + LEASE_SECONDS})
        # TensorFlow reads an object up to a length that it has cached, so every record has the same one.
        self._file.write_text(record.ljust(_RECORD_BYTES))

    def _renew(self) -> None:
        while not self._released.wait(self._interval):
            # A request that fails is made again, several times before the lease expires.
            with contextlib.suppress(Exception):
                self.check()
                self._write()

    def check(self) -> None:
        """Fail if another trainer has taken over, as it may after this one was frozen or cut off."""
        if self._owner.encode() not in (self._read() or b""):
            raise _in_use(self._file.parent)

    def acquire(self) -> None:
        """A live owner renews its lease while we watch; a dead one's runs out."""
        held = self._read()
        deadline = min(_expiry(held), time.time() + LEASE_SECONDS)
        if time.time() < deadline:
            logger.info("Waiting up to %.0f s for the last trainer's lease", deadline - time.time())
        while time.time() < deadline and held is not None:
            time.sleep(self._interval / 5)
            before, held = held, self._read()
            if held not in (None, before):
                raise _in_use(self._file.parent)
        self._write()
        # Of two trainers that write at once, the later stays.
        time.sleep(self._interval / 5)
        self.check()
        self._renewer.start()

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        # A lease that cannot be removed expires.
        with contextlib.suppress(Exception):
            self.check()
            self._file.unlink()


@contextlib.contextmanager
def exclusive(folder: epath.Path) -> Iterator[Callable[[], None]]:
    """Hold the folder. The function given raises once the hold is lost."""
    if is_remote(folder):
        lease = _Lease(folder)
        lease.acquire()
        try:
            yield lease.check
        finally:
            lease.release()
        return
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise _in_use(folder) from None
    with held:
        yield lambda: None
