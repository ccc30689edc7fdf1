"""Downloads a corpus once, and checks it."""

import hashlib
import http.client
import logging
import os
import urllib.request
from pathlib import Path

from pin_jax.data.sources.catalogue import RELEASES
from pin_jax.errors import UserError
from pin_jax.runtime.cache import cache_dir
from pin_jax.runtime.whole_files import written_aside

_TIMEOUT_SECONDS = 30
logger = logging.getLogger(__name__)


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def list_digest(blob_ids: dict[str, str]) -> str:
    return hashlib.sha256(
        "".join(f"{blob_ids[path]} {path}\n" for path in sorted(blob_ids)).encode()
    ).hexdigest()


def matches(content: bytes, checksum: str) -> bool:
    """Whether the bytes have this git blob id or SHA-256, where one is given."""
    if len(checksum) == 40:
        return _blob_id(content) == checksum
    return not checksum or hashlib.sha256(content).hexdigest() == checksum


def _download(address: str, checksum: str, target: Path) -> None:
    logger.info("Downloading %s", address)
    with urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
        content = response.read()
    if not matches(content, checksum):
        raise ValueError(f"what arrived does not match the checksum {checksum}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with written_aside(target) as aside:
        aside.write_bytes(content)


def fetch(name: str) -> Path:
    """The archive or folder that holds a named corpus. `$PIN_JAX_MIRROR` stands in for GitHub."""
    release, folder = RELEASES[name], cache_dir() / "downloads" / name
    host = os.environ.get("PIN_JAX_MIRROR", "https://github.com").rstrip("/")
    for file, checksum in release.checksums.items():
        address, target = f"{host}/{release.folder}/{file}", folder / file
        try:
            if not (target.is_file() and matches(target.read_bytes(), checksum)):
                _download(address, checksum, target)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UserError(
                f"could not download {name} from {address}: {error}\n"
                f"Get the file by hand and save it as {target}, or give the path of your own copy "
                "of the corpus as data.path or --data."
            ) from None
    if release.digest:
        blob_ids = {file: _blob_id((folder / file).read_bytes()) for file in release.checksums}
        if list_digest(blob_ids) != release.digest:
            raise UserError(f"the files in {folder} do not match {name}'s checksum; delete that folder")
    return folder if len(release.checksums) > 1 else folder / next(iter(release.checksums))
