"""Where downloads and prepared corpora are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """`$PIN_JAX_CACHE`, or the user's own cache folder. It may not exist yet."""
    return Path(os.environ.get("PIN_JAX_CACHE") or platformdirs.user_cache_dir("pin_jax")).expanduser()
