"""The dialogues and the models that every side is timed on."""

import numpy as np
from ml_collections import ConfigDict

from pin_jax.bench.work import LATE_TURN, Example, Sample, Turns
from pin_jax.config import load_config
from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue
from pin_jax.errors import UserError
from pin_jax.models.pin.features import Labelled
from pin_jax.models.pin.model import Pin

PAPER_WORDS = 18_311


def choose_sample(corpus: Corpus, size: int, hidden: int, words: int, device: str) -> Sample:
    """Random dialogues as long as that of the median turn, since a training batch is of one length."""
    labelled = [d for d in corpus.splits["train"] if d.turns and all(t.state is not None for t in d.turns)]
    if not labelled:
        raise UserError("the benchmark needs training dialogues in which every turn is labelled")
    turns = np.array([len(dialogue.turns) for dialogue in labelled])
    distance = np.abs(turns - np.median(np.repeat(turns, turns)))
    members = np.lexsort((np.random.default_rng(0).random(len(turns)), distance))[:size]
    corpus = Corpus({"train": labelled}, corpus.slots, corpus.text, corpus.fingerprint)
    return Sample(corpus, members.tolist(), hidden, words, device)


def long_sample(sample: Sample) -> Sample:
    """A few dialogues that reach the turn whose latency is timed, or else the longest."""
    turns = np.array([len(dialogue.turns) for dialogue in sample.corpus.splits["train"]])
    members = np.argsort(-np.minimum(turns, LATE_TURN), kind="stable")[:8]
    return sample._replace(members=members.tolist())


def dialogues_of(sample: Sample) -> list[Dialogue]:
    return [sample.corpus.splits["train"][member] for member in sample.members]


def model_for(sample: Sample, preset: str) -> tuple[Pin, ConfigDict]:
    """A preset's model at the sample's size, always teacher-forced."""
    config = load_config(preset)
    config.model.update(hidden_size=sample.hidden, teacher_forcing=1.0)
    assets = Pin.fit_assets(config.model, sample.corpus)
    if preset == "pin_paper":
        assets["vocabulary"] += [
            f"<filler {word}>" for word in range(len(assets["vocabulary"]), sample.words)
        ]
    return Pin(config.model, assets, sample.device), config


def as_turns(model: Pin, data: Labelled, device: str) -> Turns:
    utterances = iter(np.split(data.tokenized.ids, np.cumsum(data.tokenized.utterances.values)))
    targets = [words.tolist() for words in np.split(data.values.values, data.values.offsets[1:-1])]
    examples = (
        Example(
            next(utterances).tolist(),
            next(utterances).tolist(),
            data.gates(labels).tolist(),
            [targets[label] for label in labels],
        )
        for labels in data.labels.values
    )
    dialogues = [[next(examples) for _ in range(turns)] for turns in data.tokenized.turns]
    settings = model.settings
    return Turns(
        dialogues, model.slots, settings.slot_parts, settings.config.hidden_size, settings.words, device
    )
