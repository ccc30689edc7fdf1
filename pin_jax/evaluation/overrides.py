"""Slots that a back end has set, which hold over the model's until the dialogue changes them."""

from collections.abc import Mapping, Sequence

from pin_jax.data.dialogue import Dialogue, State, Turn, domain_and_name
from pin_jax.data.text.plain import word_spans, words
from pin_jax.data.text.typed import readings

Overrides = Mapping[str, str | None]
"""`None` clears a slot."""

_ANSWERS = ("yes", "no", "true", "false")
_LONGEST_PHRASE = 4
_STEM = 4


def _says(text: str, value: str) -> bool:
    if f" {' '.join(words(value))} " in f" {' '.join(words(text))} ":
        return True
    spans = word_spans(text)
    phrases = (
        text[start:end]
        for index, (start, _) in enumerate(spans)
        for _, end in spans[index:][:_LONGEST_PHRASE]
    )
    kind = "integer" if value.isdigit() else "time" if ":" in value else "weekday"
    return any(value in readings(kind, phrase) for phrase in phrases)


def _restates(turn: Turn, slot: str, value: str) -> bool:
    """Whether the user gives the slot this value. A number or a yes counts only beside the slot's name."""
    if not value.isdigit() and value.lower() not in _ANSWERS:
        return _says(turn.user, value)
    stems = {word[:_STEM] for word in words(f"{turn.system} {turn.user}")}
    return words(domain_and_name(slot)[1])[-1][:_STEM] in stems and _says(turn.user, value)


def still_holding(overrides: Overrides, turn: Turn, before: State, after: State) -> Overrides:
    """`before` and `after` are the model's own states around the turn."""
    new = {value for _, value in after.items() - before.items()}

    def is_changed(slot: str) -> bool:
        if (value := after.get(slot)) != before.get(slot):
            return True
        # The user may go back to the value that the model has had all along.
        return value is not None and value not in new and _restates(turn, slot, value)

    return {slot: value for slot, value in overrides.items() if not is_changed(slot)}


def overridden(state: State, overrides: Overrides) -> State:
    if not overrides:
        return dict(state)
    return {slot: value for slot, value in sorted({**state, **overrides}.items()) if value}


def with_overrides(dialogue: Dialogue, states: Sequence[State]) -> list[State]:
    """The model's states, with what the dialogue's turns say was set."""
    if not any(turn.set for turn in dialogue.turns):
        return list(states)
    overrides: Overrides = {}
    shown = []
    for turn, before, after in zip(dialogue.turns, [{}, *states], states, strict=False):
        overrides = still_holding({**overrides, **(turn.set or {})}, turn, before, after)
        shown.append(overridden(after, overrides))
    return shown
