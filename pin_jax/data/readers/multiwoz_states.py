"""What the layouts that can hold MultiWOZ share: telling it from other corpora, and its labels."""

from collections.abc import Collection, Iterable

from pin_jax.data.dialogue import State, Turn, domain_and_name
from pin_jax.data.text.multiwoz_labels import SLOTS, label, prepared_state, slot_name

DOMAINS = {"attraction", "bus", "hospital", "hotel", "police", "restaurant", "taxi", "train"}
_TRACKED_DOMAINS = {domain_and_name(slot)[0] for slot in SLOTS}
EMPTY = ("", "not mentioned")


def are_multiwoz(slots: Collection[str]) -> bool:
    """Whether these are MultiWOZ's slots. Its releases have a few strays, but no other domain."""
    names = {slot_name(slot) for slot in slots}
    tracked = {name for name in names if domain_and_name(name)[0] in _TRACKED_DOMAINS}
    is_known = 2 * len(tracked.intersection(SLOTS)) >= len(tracked)
    return is_known and all(domain_and_name(name)[0] in DOMAINS for name in names)


def raw_state(pairs: Iterable[tuple[str, str]]) -> State:
    """The filled slots, with their values as the file has them."""
    return {slot_name(slot): value for slot, value in pairs if value not in EMPTY}


def multiwoz_turn(user: str, system: str, labels: dict[str, list[str]], separator: str = "") -> Turn:
    """A turn whose slots each have a list of spellings, which the file joins with `separator` if at all."""
    accepted = {slot_name(slot): values for slot, values in labels.items() if values and values[0]}
    state = prepared_state((slot, values[0]) for slot, values in accepted.items())
    spellings = {
        slot: [label(slot, value) for value in accepted[slot][1:]] for slot in state if accepted[slot][1:]
    }
    raw = raw_state(
        (slot, separator.join(values) if separator else values[0]) for slot, values in accepted.items()
    )
    return Turn(user, system, state, spellings or None, raw_state=raw)
