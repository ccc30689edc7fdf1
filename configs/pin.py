"""The paper's architecture with the fastest accurate recipe."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config


def get_config() -> ConfigDict:
    return base_config()
