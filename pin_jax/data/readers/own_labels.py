"""The labels of the project's own format: whole states, changes, or corrected predictions."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from pin_jax.data.dialogue import LISTED_NONE, NONE, Dialogue, State
from pin_jax.data.readers.values import Accepted, Spellings, accepted_values, expect, optional, split_accepted
from pin_jax.data.text.multiwoz_labels import slot_name
from pin_jax.errors import UserError

_DEEPEST_NESTING = 2
"""Enough for `{"hotel": {"book": {"day": ...}}}`."""


def _flat(labels: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in labels.items():
        if isinstance(value, dict) and depth < _DEEPEST_NESTING:
            yield from ((f"{name}-{inner}", leaf) for inner, leaf in _flat(value, depth + 1))
        else:
            yield name, value


def _accepted(labels: dict[str, Any], place: str, listing_none: Collection[str]) -> Accepted:
    """Each slot with its spellings, of which one that is named but empty has none."""
    accepted: Accepted = {}
    for written, value in _flat(labels):
        if not (slot := slot_name(expect(written, str, "a slot's name"))):
            raise UserError(f"{place}: a slot has no name")
        values = accepted_values(value, f'{place}: the value of "{written}"')
        if slot in listing_none:
            values = [LISTED_NONE if value == NONE else value for value in values]
        if accepted.setdefault(slot, values) != values:
            raise UserError(f'{place}: the slot "{slot}" is given twice, with different values')
    return accepted


def read_state(labels: dict[str, Any], place: str, listing_none: Collection[str] = ()) -> State:
    """Slots and values as written, with "" for a slot that is named but empty."""
    return {slot: next(iter(values), "") for slot, values in _accepted(labels, place, listing_none).items()}


class Labeller:
    """Gives the labels of one dialogue's turns, in order."""

    def __init__(self, changes: bool, listing_none: Collection[str], corrected: bool) -> None:
        self._changes, self._listing_none, self._corrected = changes, listing_none, corrected
        self._stated: Accepted = {}
        self._predicted: Accepted = {}
        self._last: Accepted = {}

    def _corrected_prediction(self, entry: dict[str, Any], place: str) -> Accepted:
        """What the prediction changed, over the last label: a correction holds until the slot changes."""
        written = expect(entry["predicted"], dict, f'{place}: "predicted"')
        before, self._predicted = self._predicted, _accepted(written, place, self._listing_none)
        slots = before | self._predicted
        changed = {s: self._predicted.get(s, []) for s in slots if before.get(s) != self._predicted.get(s)}
        return self._last | changed

    def labels(self, entry: dict[str, Any], place: str) -> tuple[State | None, Spellings]:
        accepted: Accepted | None = None
        if self._corrected and entry.get("predicted") is not None:
            accepted = self._last = self._corrected_prediction(entry, place)
        if (written := optional(entry, "state", dict, place)) is not None:
            accepted = _accepted(written, place, self._listing_none)
            if self._changes:
                accepted = {slot: v for slot, v in (self._stated | accepted).items() if v[:1] != [NONE]}
            self._stated = self._last = accepted
        elif accepted is None or "state" in entry:
            return None, {}
        return split_accepted(accepted)


def without_predictions(dialogue: Dialogue) -> Dialogue:
    """The dialogue with only the labels that its file gives under `state`."""
    if dialogue.record is None:
        return dialogue
    pairs = zip(dialogue.turns, dialogue.record["turns"], strict=False)
    turns = tuple(turn if "state" in entry else replace(turn, state=None) for turn, entry in pairs)
    return replace(dialogue, turns=turns)
