"""The one place that imports TensorFlow, which prepares and feeds data and computes nothing."""

import contextlib
import functools
import importlib.util
import os
from types import ModuleType


def has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None


@functools.cache
def import_tensorflow() -> ModuleType:
    """TensorFlow with quiet logs, and blind to the accelerators, whose memory is JAX's."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level, and no kernel here uses it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    import tensorflow as tf

    for kind in ("GPU", "TPU"):
        # A program that has already started TensorFlow has chosen its devices itself.
        with contextlib.suppress(RuntimeError):
            tf.config.set_visible_devices([], kind)
    return tf
