"""What PIN fits to its training dialogues."""

from typing import Any

from ml_collections import ConfigDict

from pin_jax.data.corpus import Corpus
from pin_jax.models.pin.vocabulary import fit_vocabulary


def fit_assets(config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None) -> dict[str, Any]:
    inherited_words = parent["vocabulary"] if parent else ()
    vocabulary, label_words, values = fit_vocabulary(corpus, config.min_word_count, inherited_words)
    return {
        "slots": list(corpus.slots),
        "text": corpus.text,
        "vocabulary": vocabulary,
        "label_words": label_words,
        "values": values,
    }
