"""Small things that several tests build."""

import functools
from dataclasses import replace

import jax
import numpy as np

from pin_jax.config import load_config
from pin_jax.data.corpus import load_corpus
from pin_jax.models.pin.model import Pin
from pin_jax.runtime.mesh import make_mesh

EXTENSIONS = {"recency_bias": True, "copy_onward": True, "gate_size": 8, "change_loss_weight": 0.5}


def mesh_of(devices):
    return make_mesh(jax.devices()[:devices])


@functools.cache
def corpus():
    """So little of the demo corpus that its other dialogues are full of unknown words."""
    whole = load_corpus("demo")
    return replace(whole, splits={"train": whole.splits["train"][:12], "dev": whole.splits["dev"][:9]})


def small_model(platform="cpu", **settings):
    """A model without randomness, and its config."""
    config = load_config("pin")
    config.model.update(hidden_size=12, precision="float32", dropout=0.0, word_dropout=0.0, value_swap=0.0)
    config.model.update(settings)
    config.train.shapes = 1
    return Pin(config.model, Pin.fit_assets(config.model, corpus()), platform), config


def lively_model(**settings):
    """Its values are a bare list, so what `lively_params` decode is given even if it was never said."""
    model, config = small_model(**settings)
    assets = model.assets()
    return Pin(config.model, assets | {"values": list(filter(None, assets["values"]))}, "cpu"), config


def lively_params(model):
    """Weights so large that outputs depend strongly on the text. They favour opening gates and copying."""
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, jax.random.key(0))
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.35, leaf.shape).astype(np.float32), shapes)
    decoder = params["decoder"]
    decoder["alpha_bias"] -= 1
    (decoder["deep_gate"]["output_bias"] if "deep_gate" in decoder else decoder["gate_bias"])[..., 0] += 2
    return params


def close(actual, expected):
    """To 1e-4 of the largest entry: others are sums that nearly cancel."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
