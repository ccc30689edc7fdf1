"""A tiny schema-guided tracker, on a tiny encoder with random weights."""

import functools
from dataclasses import replace

import jax
import numpy as np

from pin_jax.config import load_config
from pin_jax.data.schema import Slot
from pin_jax.models import fit_model
from tests.models.bert_dst.small import encoder
from tests.models.pin.small import corpus

SCHEMA = (
    Slot("guest", "who the table is for"),
    Slot("seating", "where to sit", ("inside", "Terrace", "None")),
    Slot("people", type="integer"),
    Slot("arrival", type="time"),
    Slot("leaving", type="time"),
    Slot("day", type="weekday"),
)
SETTINGS = {"trained_layers": 1, "slot_size": 16, "slot_layers": 1, "precision": "float32"}


def small_model(data=None, **settings):
    config = load_config("schema_dst:scratch", ["--config.data.path=demo"])
    config.model.update(SETTINGS | {"encoder": str(encoder())} | settings)
    return fit_model(config.model, data or replace(corpus(), schema=SCHEMA)), config


@functools.cache
def lively():
    """A model whose weights are so large that most turns change some slot."""
    model, _ = small_model()
    rng, shapes = np.random.default_rng(0), jax.eval_shape(model.init, jax.random.key(0))

    def drawn(path, leaf):
        scale = {"bias": 0, "matrix": 1.5 * leaf.shape[-1] ** -0.5, "weight": 0.1}.get(path[-1].key, 1)
        return np.float32(1 if path[-1].key == "scale" else 0) + scale * rng.normal(size=leaf.shape).astype(
            "f"
        )

    params = jax.tree.map_with_path(drawn, shapes)
    head = params["head"]
    head["operations"]["bias"][[0, 3, 4]] += -4, 3, 2
    for name in ("pointers", "listed"):
        head[name]["matrix"] *= 6
    return model, params
