"""What a work folder and an exported folder both hold beside the weights."""

import json
from dataclasses import dataclass
from typing import Any, Self

from etils import epath
from ml_collections import ConfigDict

from pin_jax.config import restore_config
from pin_jax.errors import UserError
from pin_jax.runtime.folders import reported, write_whole
from pin_jax.storage.staging import current

FORMAT = 2
"""The version of stored folders and checkpoints. It rises when an older release would misread them."""
CONFIG_FILE = "config.json"
ASSETS_FILE = "assets.json"
TRAINED_ON_FILE = "trained_on.json"
WEIGHTS_FILE = "weights.npz"
"""Only an exported folder has this one."""


def check_format(stored: dict[str, Any], folder: epath.Path) -> None:
    if stored["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {stored['format']}, and this release reads up to {FORMAT}; upgrade pin-jax"
        )


def is_model_folder(folder: epath.Path) -> bool:
    """Whether its config was written by some release of pin-jax, for a model of any kind."""
    try:
        return {"format", "fingerprint", "config"} <= set(
            json.loads(current(folder, CONFIG_FILE).read_bytes())
        )
    except (FileNotFoundError, ValueError, TypeError):
        return False


@dataclass(frozen=True)
class ModelMetadata:
    config: ConfigDict
    assets: dict[str, Any]
    fingerprint: str
    """That of the training corpus."""
    trained_on: frozenset[str] = frozenset()
    """A digest of each dialogue that the model, or one that it started from, was trained on."""

    @classmethod
    def read(cls, folder: epath.Path) -> Self | None:
        """The folder's metadata, if it has any."""
        with reported(f"{folder} cannot be read"):
            if not current(folder, CONFIG_FILE).exists():
                return None
        with reported(f"{folder / CONFIG_FILE} is damaged, or was not written by pin-jax"):
            stored = json.loads(current(folder, CONFIG_FILE).read_bytes())
            check_format(stored, folder)
            config, fingerprint = restore_config(stored["config"]), stored["fingerprint"]
        with reported(f"{(digests := current(folder, TRAINED_ON_FILE))} is damaged"):
            trained_on = frozenset(json.loads(digests.read_bytes()) if digests.exists() else ())
        with reported(f"{folder / ASSETS_FILE} is damaged"):
            return cls(config, json.loads(current(folder, ASSETS_FILE).read_bytes()), fingerprint, trained_on)

    def write(self, folder: epath.Path) -> None:
        """The config goes last, since it marks the folder as complete."""
        stored = {"format": FORMAT, "fingerprint": self.fingerprint, "config": self.config.to_dict()}
        for name, content in ((ASSETS_FILE, self.assets), (TRAINED_ON_FILE, sorted(self.trained_on))):
            write_whole(folder / name, json.dumps(content, separators=(",", ":")).encode())
        write_whole(folder / CONFIG_FILE, f"{json.dumps(stored, indent=2)}\n".encode())
