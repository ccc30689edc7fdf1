"""The largest dialogue that is accepted. A larger one is refused, never cut."""

from collections.abc import Mapping
from typing import NamedTuple

from pin_jax.data.dialogue import Dialogue, Turn, as_heard
from pin_jax.data.schema import Schema
from pin_jax.data.text.plain import words
from pin_jax.errors import UserError

MAX_TURNS = 1_000
MAX_UTTERANCE_WORDS = 5_000
MAX_DIALOGUE_WORDS = 50_000
MAX_VALUE_WORDS = 200
MAX_UTTERANCE_CHARACTERS = 500_000
MAX_RECORD_CHARACTERS = 32_000_000
"""For one dialogue as its file has it, with its labels and any other keys."""
MAX_SLOTS = 512
MAX_SERVICE_SLOTS = 20_000
"""For a schema of many services, of which each dialogue has a few."""
MAX_LISTED_VALUES = 20_000
"""Over all of a schema's slots."""
MAX_DESCRIPTION_WORDS = 200


def _check_words(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise UserError(f"{what} has {count:,} words, counting punctuation; the limit is {limit:,}")
    return count


def _count_words(text: str, limit: int, what: str) -> int:
    if len(text) > MAX_UTTERANCE_CHARACTERS:
        raise UserError(f"{what} has {len(text):,} characters; the limit is {MAX_UTTERANCE_CHARACTERS:,}")
    return _check_words(len(words(text)), limit, what)


def _check_turns(count: int, place: str) -> int:
    if count > MAX_TURNS:
        raise UserError(f"{place}: the dialogue has {count:,} turns; the limit is {MAX_TURNS:,}")
    return count


def check_slot_count(count: int, place: str) -> None:
    if count > MAX_SLOTS:
        raise UserError(f"{place}: the dialogue has {count:,} slots; the limit is {MAX_SLOTS:,}")


class Allowance(NamedTuple):
    """How much of the limits a dialogue has used so far."""

    turns: int = 0
    words: int = 0

    def after(self, turn: Turn, place: str) -> "Allowance":
        number, total = _check_turns(self.turns + 1, place), self.words
        for speaker, text in (("system", turn.system), ("user", turn.user)):
            what = f"{place}, turn {number}: the {speaker} utterance"
            total += _count_words(text, MAX_UTTERANCE_WORDS, what)
        return Allowance(number, _check_words(total, MAX_DIALOGUE_WORDS, f"{place}: the dialogue"))


def check_limits(dialogue: Dialogue, place: str) -> None:
    """Refuse a dialogue that is too large. Text with few enough characters needs no word count."""
    _check_turns(len(dialogue.turns), place)
    if (heard := as_heard(dialogue)) is not dialogue:
        check_limits(heard, place)
    if sum(len(turn.system) + len(turn.user) for turn in dialogue.turns) > MAX_UTTERANCE_WORDS:
        allowance = Allowance()
        for turn in dialogue.turns:
            allowance = allowance.after(turn, place)
    for number, turn in enumerate(dialogue.turns, 1):
        given: tuple[Mapping[str, str | None] | None, ...] = (turn.state, turn.set)
        for labels in filter(None, given):
            check_slot_count(len(labels), f"{place}, turn {number}")
            for slot, value in labels.items():
                if value and len(value) > MAX_VALUE_WORDS:
                    _count_words(value, MAX_VALUE_WORDS, f"{place}, turn {number}: the value of {slot!r}")


def check_schema_limits(schema: Schema, place: str) -> None:
    if (count := sum(len(slot.values) for slot in schema)) > MAX_LISTED_VALUES:
        raise UserError(f"{place}: lists {count:,} values; the limit is {MAX_LISTED_VALUES:,}")
    for slot in schema:
        for text in (slot.name, slot.description, slot.service):
            _count_words(text, MAX_DESCRIPTION_WORDS, f"{place}: the text of {slot.name[:40]!r}")
        for value in slot.values:
            _count_words(value, MAX_VALUE_WORDS, f"{place}: a value of {slot.name!r}")
