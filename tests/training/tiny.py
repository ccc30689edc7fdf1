"""A config that trains in a second or two."""

from pin_jax.configs import demo


def get_config():
    config = demo.get_config()
    config.model.update(hidden_size=32, precision="float32")
    config.train.update(epochs=8, batch_size=4, learning_rate=2e-2, log_every=3)
    return config
