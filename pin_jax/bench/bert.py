"""pin_jax's side of `bert_train`, and the turns that both sides train on."""

import dataclasses
import itertools

import numpy as np
from ml_collections import ConfigDict

from pin_jax.bench.sample import dialogues_of
from pin_jax.bench.trials import bench_mesh, training_trial
from pin_jax.bench.work import BertTurns, Sample, Trial
from pin_jax.config import load_config
from pin_jax.data.text.rules import text_rules
from pin_jax.models.bert_dst.model import BertDst
from pin_jax.models.transformer.encoder import Shape
from pin_jax.models.transformer.tokenizer import SPECIAL_PIECES
from pin_jax.training.feed import Feed

_HEAD_SIZE = 64


def _model(sample: Sample, precision: str) -> tuple[BertDst, ConfigDict]:
    """BERT-base, unless the sample is tiny. Its pieces are the sample's words, so nothing is downloaded."""
    config = load_config("bert_dst", ["--config.data.path=bench", f"--config.model.precision={precision}"])
    rules, dialogues = text_rules(sample.corpus.text), dialogues_of(sample)
    texts = ((text, d.normalised) for d in dialogues for turn in d.turns for text in (turn.system, turn.user))
    words = sorted(set(itertools.chain.from_iterable(itertools.starmap(rules.words, texts))))
    shape = Shape() if sample.hidden > _HEAD_SIZE else Shape(1000, _HEAD_SIZE, 2, 1, _HEAD_SIZE)
    encoder = {
        "shape": dataclasses.asdict(shape),
        "pieces": [*SPECIAL_PIECES, *words][: shape.vocab_size],
        "lowercase": True,
        "strip_accents": False,
    }
    corpus = dataclasses.replace(sample.corpus, splits={"train": dialogues})
    assets = BertDst.fit_assets(config.model, corpus, {"encoder": encoder, "slots": [], "text": "plain"})
    return BertDst(config.model, assets, sample.device), config


def bert_turns(sample: Sample) -> BertTurns:
    """The turns as PyTorch takes them."""
    model, _ = _model(sample, "auto")
    data = model.training_examples(dialogues_of(sample))
    tokens = np.split(data.tokens.values[:, :2], data.tokens.offsets[1:-1])
    shape = model.assets()["encoder"]["shape"]
    return BertTurns(tokens, data.labels, shape, sample.device)


def train(sample: Sample, size: int, precision: str) -> Trial:
    """An epoch of the sample."""
    model, config = _model(sample, precision)
    config.train.batch_size = size
    mesh = bench_mesh(sample.device, config)
    feed = Feed(model, dialogues_of(sample), config, mesh)
    return training_trial(model, config, mesh, feed, feed.plan.epoch(0))
