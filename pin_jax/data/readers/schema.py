"""Schema files."""

import json
import os
from pathlib import Path

from pin_jax.data.schema import Schema, schema_of


def read_schema(path: str | os.PathLike[str]) -> Schema:
    return schema_of(json.loads(Path(path).expanduser().read_bytes())["slots"])
