"""The dialogues that a command scores a model on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pin_jax.data.dialogue import Dialogue
    from pin_jax.data.schema import Schema
    from pin_jax.storage.stored_model import StoredModel


def labelled_dialogues(
    stored: "StoredModel", source: str, split: str | None, schema: "Schema | None" = None
) -> list["Dialogue"]:
    """The dialogues to score a model on, with labels read as its training data's were."""
    from pin_jax.data.corpus import check_slots, evaluation_split, load_corpus

    corpus = load_corpus(source, labels=stored.config.data.labels, schema=schema)
    dialogues = evaluation_split(corpus, split, stored.fingerprint)
    check_slots(dialogues, stored.model.slots, source)
    return dialogues
