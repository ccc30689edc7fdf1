"""Holds a dialogue's labels to a schema."""

import difflib
from dataclasses import replace

from pin_jax.data.dialogue import DONTCARE, LISTED_NONE, NONE, Dialogue, State, Turn
from pin_jax.data.limits import check_slot_count
from pin_jax.data.schema import Schema
from pin_jax.data.text import multiwoz_labels
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError


class SchemaLabels:
    """A schema with the tables that reading needs. `named` is false for one that lay beside the data."""

    def __init__(self, schema: Schema, named: bool = True) -> None:
        self.schema, self.named = schema, named
        self.listing_none = frozenset(slot.name for slot in schema if LISTED_NONE in slot.values)
        self._listed = {slot.name: {value.casefold(): value for value in slot.values} for slot in schema}
        self._of_services: dict[frozenset[str], Schema] = {}

    def of_services(self, services: frozenset[str]) -> Schema:
        """The slots of these services, as one tuple that all their dialogues share."""
        if services not in self._of_services:
            prefixes = tuple(f"{service}-" for service in services)
            self._of_services[services] = tuple(s for s in self.schema if s.name.startswith(prefixes))
        return self._of_services[services]

    def _value(self, slot: str, value: str, place: str) -> str:
        listed = self._listed.get(slot)
        if listed is None and value not in ("", NONE):
            near = difflib.get_close_matches(slot, self._listed, 1)
            hint = f'; did you mean "{near[0]}"?' if near else ""
            raise UserError(f'{place}: the schema has no slot "{slot}"{hint}')
        if not listed or value in ("", DONTCARE):
            return value
        if (known := listed.get(tidy(value).casefold())) or value == NONE:
            return known or value
        some = ", ".join(list(listed.values())[:8]) + ", ..." * (len(listed) > 8)
        raise UserError(f'{place}: "{value}" is not one of the values of "{slot}" in the schema ({some})')

    def _state(self, state: State, place: str) -> State:
        return {slot: self._value(slot, value, place) for slot, value in state.items()}

    def _turn(self, turn: Turn, multiwoz: bool, place: str) -> Turn:
        if multiwoz:
            # Its values are spelled by its own rules, and it has stray labels outside its 30 slots.
            for slot, value in (turn.state or {}).items():
                if slot not in self._listed and slot in multiwoz_labels.SLOTS:
                    self._value(slot, value, place)
            return turn
        if turn.state and (state := self._state(turn.state, place)) != turn.state:
            turn = replace(turn, state=state)
        if turn.set:
            given = self._state({slot: value or "" for slot, value in turn.set.items()}, place)
            turn = replace(turn, set={slot: value or None for slot, value in given.items()})
        return turn

    def applied(self, dialogue: Dialogue, place: str) -> Dialogue:
        """The dialogue with its slots, and with listed values spelled as they are listed."""
        if dialogue.multiwoz and not self.named:
            return dialogue
        schema = self.schema if self.named or dialogue.schema is None else dialogue.schema
        check_slot_count(len(schema), place)
        turns = tuple(
            self._turn(turn, dialogue.multiwoz, f"{place}, turn {number}")
            for number, turn in enumerate(dialogue.turns, 1)
        )
        return replace(dialogue, turns=turns, schema=schema or None)
