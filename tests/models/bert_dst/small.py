"""A tiny BERT with random weights, in the files of a published one."""

import functools
import json
import string

import jax
import numpy as np
from safetensors.numpy import save_file

from pin_jax.config import load_config
from pin_jax.data.sources.demo import demo_splits
from pin_jax.data.text.plain import words
from pin_jax.models.bert_dst.labels import SPAN
from pin_jax.models.bert_dst.model import BertDst
from tests.models.pin.small import corpus
from tests.training.runs import scratch

WINDOW = 48


def write_encoder(folder, hidden=64, **config):
    """Its vocabulary has the demo corpus's common words, and letters for the rest."""
    said = [
        word for d in demo_splits()["train"][:200] for t in d.turns for word in words(f"{t.system} {t.user}")
    ]
    common, counts = np.unique(said, return_counts=True)
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    pieces = list(dict.fromkeys([*pieces, *common[counts > 4].tolist()]))
    rng, weights = np.random.default_rng(0), {}

    def add(name, *shape, bias=True):
        is_norm = len(shape) == 1
        values = np.ones(shape) if is_norm else rng.normal(0, 0.1, shape)
        weights[f"bert.{name}.{'gamma' if is_norm else 'weight'}"] = values.astype(np.float32)
        if bias:
            weights[f"bert.{name}.{'beta' if is_norm else 'bias'}"] = np.zeros(shape[0], np.float32)

    for name, rows in (("word", len(pieces)), ("position", WINDOW), ("token_type", 2)):
        add(f"embeddings.{name}_embeddings", rows, hidden, bias=False)
    add("embeddings.LayerNorm", hidden)
    add("pooler.dense", hidden, hidden)
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{name}", hidden, hidden)
        add(f"{layer}.intermediate.dense", 2 * hidden, hidden)
        add(f"{layer}.output.dense", hidden, 2 * hidden)
        add(f"{layer}.attention.output.LayerNorm", hidden)
        add(f"{layer}.output.LayerNorm", hidden)
    sizes = {"hidden_size": hidden, "intermediate_size": 2 * hidden, "max_position_embeddings": WINDOW}
    sizes |= {"vocab_size": len(pieces), "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"} | sizes | config))
    (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces))
    save_file(weights, folder / "model.safetensors")
    return folder


@functools.cache
def encoder():
    return write_encoder(scratch() / "encoder")


def small_model(data=None, platform="cpu", **settings):
    """A model without randomness, and its config."""
    config = load_config("bert_dst", ["--config.data.path=demo", "--config.train.shapes=1"])
    config.model.update(encoder=str(encoder()), precision="float32", dropout=0.0, value_dropout=0.0)
    config.model.update(settings)
    assets = BertDst.fit_assets(config.model, data or corpus())
    return BertDst(config.model, assets, platform), config


def lively_params(model):
    """Weights so large that outputs depend strongly on the text."""
    rng, shapes = np.random.default_rng(0), jax.eval_shape(model.init, jax.random.key(0))
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype(np.float32), shapes)
    params["reader"]["class_bias"][..., SPAN] += 12
    return params
