"""What a work folder and an exported folder both hold beside the weights."""

import json
from dataclasses import dataclass
from typing import Any, Self

from etils import epath
from ml_collections import ConfigDict

from pin_jax.config import restore_config
from pin_jax.errors import UserError
from pin_jax.folders import reported, write_whole

FORMAT = 1
"""The version of stored folders and checkpoints. It rises when an older release would misread them."""
CONFIG_FILE = "config.json"
ASSETS_FILE = "assets.json"
WEIGHTS_FILE = "weights.npz"
"""Only an exported folder has this one."""


def check_format(stored: dict[str, Any], folder: epath.Path) -> None:
    if stored["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {stored['format']}, and this release reads up to {FORMAT}; upgrade pin-jax"
        )


@dataclass(frozen=True)
class Description:
    config: ConfigDict
    assets: dict[str, Any]
    fingerprint: str
    """That of the training corpus."""

    @classmethod
    def read(cls, folder: epath.Path) -> Self | None:
        """The folder's description, if it has one."""
        with reported(f"{folder} cannot be read"):
            if not (folder / CONFIG_FILE).exists():
                return None
        with reported(f"{folder / CONFIG_FILE} is damaged, or was not written by pin-jax"):
            stored = json.loads((folder / CONFIG_FILE).read_bytes())
            check_format(stored, folder)
            config, fingerprint = restore_config(stored["config"]), stored["fingerprint"]
        with reported(f"{folder / ASSETS_FILE} is damaged"):
            return cls(config, json.loads((folder / ASSETS_FILE).read_bytes()), fingerprint)

    def write(self, folder: epath.Path) -> None:
        """The config goes last, since it marks the folder as complete."""
        stored = {"format": FORMAT, "fingerprint": self.fingerprint, "config": self.config.to_dict()}
        write_whole(folder / ASSETS_FILE, json.dumps(self.assets).encode())
        write_whole(folder / CONFIG_FILE, f"{json.dumps(stored, indent=2)}\n".encode())
