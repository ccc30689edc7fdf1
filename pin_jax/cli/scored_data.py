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
    from pin_jax.data import splits
    from pin_jax.data.corpus import check_slots, load_corpus
    from pin_jax.data.dialogue import LISTED_NONE
    from pin_jax.data.label_checks import check_none_is_described
    from pin_jax.data.readers.own_labels import without_predictions
    from pin_jax.errors import UserError

    corpus = load_corpus(source, labels=stored.config.data.labels, schema=schema)
    trained_on = stored.trained_on or splits.known_by_fingerprint(corpus.splits, stored.fingerprint)
    dialogues = splits.evaluation_split(corpus.splits, split, trained_on, source)
    # Predictions are taken for corrected only where the model learnt from them; others might be its own.
    if not any(splits.has_seen(part, trained_on) for part in corpus.splits.values()):
        with_predictions, dialogues = dialogues, list(map(without_predictions, dialogues))
        if any(map(splits.is_labelled, with_predictions)) and not any(map(splits.is_labelled, dialogues)):
            raise UserError(
                f'{source}: has no labels; if you have corrected "predicted", rename it to "state"'
            )
    if LISTED_NONE in stored.model.values:
        check_none_is_described(dialogues, source)
    schemas = {id(dialogue.schema): dialogue for dialogue in dialogues}.values()
    tracked = {slot for dialogue in schemas for slot in stored.model.for_dialogue(dialogue).slots}
    check_slots(dialogues, sorted(tracked), source)
    return dialogues
