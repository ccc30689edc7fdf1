"""The largest dialogue that is accepted. A larger one is refused, never cut."""

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.plain_text import words
from pin_jax.errors import UserError

MAX_TURNS = 1_000
MAX_UTTERANCE_WORDS = 5_000
MAX_DIALOGUE_WORDS = 50_000
MAX_VALUE_WORDS = 200


def _check_words(text: str, limit: int, what: str) -> None:
    if (count := len(words(text))) > limit:
        raise UserError(f"{what} has {count:,} words, counting punctuation; the limit is {limit:,}")


def check_limits(dialogue: Dialogue, place: str) -> None:
    """Refuse a dialogue that is too large. Text with few enough characters needs no word count."""
    if len(dialogue.turns) > MAX_TURNS:
        raise UserError(
            f"{place}: the dialogue has {len(dialogue.turns):,} turns; the limit is {MAX_TURNS:,}"
        )
    utterances = []
    for number, turn in enumerate(dialogue.turns, 1):
        for speaker, text in (("system", turn.system), ("user", turn.user)):
            utterances.append(text)
            if len(text) > MAX_UTTERANCE_WORDS:
                _check_words(text, MAX_UTTERANCE_WORDS, f"{place}, turn {number}: the {speaker} utterance")
        for slot, value in (turn.state or {}).items():
            if len(value) > MAX_VALUE_WORDS:
                _check_words(value, MAX_VALUE_WORDS, f"{place}, turn {number}: the value of {slot!r}")
    if sum(map(len, utterances)) > MAX_DIALOGUE_WORDS:
        _check_words(" ".join(utterances), MAX_DIALOGUE_WORDS, f"{place}: the dialogue")
