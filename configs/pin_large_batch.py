"""The `pin` recipe for accelerators. The rate and the warm-up follow the batch size."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.hidden_size = 256  # a multiple of a TPU's matrix unit, so nothing is padded
    config.train.update(batch_size=256, epochs=16, shapes=3, log_every=10)
    return config
