"""What a set of dialogues is labelled with, and the mistakes in labels that would otherwise pass silently."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from pin_jax.data.dialogue import NONE, Dialogue, State, filled
from pin_jax.data.schema import Schema, Slot
from pin_jax.data.text import multiwoz_labels
from pin_jax.data.text.plain import words
from pin_jax.errors import UserError

LABELS = ("state", "changes", "as-is")
"""Whole states; each turn's changes; whole states that are meant to lose their slots."""
_FEWEST_SLOTS_TO_JUDGE = 5


def labelled_turns(dialogues: Iterable[Dialogue]) -> int:
    return sum(turn.state is not None for dialogue in dialogues for turn in dialogue.turns)


def _labelled_slots(dialogues: Iterable[Dialogue]) -> set[str]:
    return {
        slot for dialogue in dialogues for turn in dialogue.turns if turn.state for slot in filled(turn.state)
    }


def joined_schema(dialogues: Iterable[Dialogue]) -> Schema | None:
    """Every slot that the dialogues describe, each as the first of them has it."""
    slots: dict[str, Slot] = {}
    for schema in {id(dialogue.schema): dialogue.schema for dialogue in dialogues}.values():
        for slot in schema or ():
            slots.setdefault(slot.name, slot)
    return tuple(slots.values()) or None


def tracked_slots(dialogues: Sequence[Dialogue]) -> tuple[str, ...]:
    """MultiWOZ's 30 slots for its dialogues, and for others a schema's, or else those that are filled."""
    slots = {slot.name for slot in joined_schema(dialogues) or ()}
    undescribed = [dialogue for dialogue in dialogues if not dialogue.schema]
    slots |= _labelled_slots(dialogue for dialogue in undescribed if not dialogue.multiwoz)
    if any(dialogue.multiwoz for dialogue in undescribed):
        slots.update(multiwoz_labels.SLOTS)
    return tuple(sorted(slots))


def check_whole_states(dialogues: Iterable[Dialogue], source: str) -> None:
    """Stop at labels that look like each turn's changes, which would teach a tracker to forget."""
    total = vanished = 0
    for dialogue in dialogues:
        if dialogue.record is not None:
            states = [turn.state for turn in dialogue.turns if turn.state is not None]
            for before, after in itertools.pairwise(states):
                slots = filled(before).keys()
                total += len(slots)
                vanished += len(slots - after.keys())
    if total >= _FEWEST_SLOTS_TO_JUDGE and 2 * vanished > total:
        raise UserError(
            f"{source}: {vanished / total:.0%} of the filled slots are gone a turn later. "
            "If each state holds only that turn's changes, set data.labels=changes; "
            "if it is the whole state, set data.labels=as-is"
        )


def check_none_answers(dialogues: Iterable[Dialogue], source: str) -> None:
    """Stop where `none` looks like the user's answer, which would be lost as an empty slot."""
    labelled: Counter[str] = Counter()
    said: Counter[str] = Counter()
    for dialogue in dialogues:
        if dialogue.record is not None and not dialogue.schema and not dialogue.multiwoz:
            before: State = {}
            for turn in (turn for turn in dialogue.turns if turn.state is not None):
                state = turn.state or {}
                slots = [slot for slot, value in state.items() if value == NONE and slot not in before]
                labelled.update(slots)
                said.update(slots if slots and NONE in words(turn.user) else ())
                before = state
    for slot in (slot for slot, count in said.items() if 2 * count >= labelled[slot]):
        raise UserError(
            f'{source}: "{slot}" is labelled none when users say that word, but none means an empty slot. '
            'If it is an answer, list "none" in the slot\'s values in a schema; if not, write null'
        )


def check_none_is_described(dialogues: Iterable[Dialogue], source: str) -> None:
    """For a model that gives `none` as an answer, only a schema can say which labels mean that."""
    undescribed = (d for d in dialogues if d.record is not None and not d.schema)
    if any(NONE in turn.state.values() for d in undescribed for turn in d.turns if turn.state):
        raise UserError(
            f"{source}: the label none may be an answer of this model's, or empty; give its --schema"
        )


def _some(slots: Iterable[str]) -> str:
    names = sorted(slots)
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


def check_slots(dialogues: Iterable[Dialogue], slots: Sequence[str], source: str) -> None:
    """Stop where the labels name none of a model's slots, since the score would mean nothing."""
    labelled = _labelled_slots(dialogues)
    if labelled and labelled.isdisjoint(slots):
        raise UserError(
            f"{source}: the labels match none of the model's slots. "
            f"They name {_some(labelled)}; the model tracks {_some(slots)}"
        )
