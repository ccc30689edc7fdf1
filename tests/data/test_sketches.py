"""Every sketch gives dialogues whose labels fit their schema, and can be found in their text."""

import re
from collections import Counter
from importlib.resources import files
from random import Random

import pytest

from pin_jax.data.augmentation.sketching import sketched, sketches_for, sketches_in
from pin_jax.data.augmentation.topics import CANONICAL
from pin_jax.data.dialogue import DONTCARE
from pin_jax.data.schema import Slot
from pin_jax.data.text.typed import readings
from pin_jax.models.schema_dst.schemas import MULTIWOZ_SCHEMA as MULTIWOZ
from pin_jax.models.schema_dst.tables import table_of

FILES = sorted((files("pin_jax.data.augmentation") / "sketches").iterdir(), key=str)


def is_said(slot, label, text):
    if slot.type == "text":
        return label.lower() in text.lower()
    words = re.findall(r"\w+(?:[:.']\w+)*", text)
    phrases = (" ".join(words[start : start + n]) for n in range(1, 8) for start in range(len(words)))
    return any(label in readings(slot.type, phrase) for phrase in phrases)


def faults(sketch):
    """Of a sketch's labels as they are written."""
    own = {e.names[0]: Slot("", values=tuple(e.values), type=e.type or "text") for e in sketch.domain.slots}
    slots, heard = own or {slot.name: slot for slot in MULTIWOZ}, ""
    names = Counter(name for entry in sketch.domain.slots for name in entry.names)
    yield from (f"two slots are called {name}" for name, count in names.items() if count > 1)
    if unknown := set(sketch.slots()) - slots.keys():
        yield f"no slot {unknown}"
        return
    for line in sketch.lines:
        heard += f" {line.system} {line.user}"
        for name, label in line.changes.items():
            slot = slots[name]
            if label.startswith("{") and label not in heard:
                yield f"{label} has not been said"
            if label not in sketch.labels(name) or label in table_of((slot,)).values:
                continue
            if slot.values or not (slot.type == "text" or CANONICAL[slot.type].fullmatch(label)):
                yield f"{name} cannot be {label}"
            elif not is_said(slot, label, re.sub(r"\{.*?\}", "|", heard)):
                yield f"{name}={label} has not been said"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_labels_fit_and_were_said(file):
    found, rng = [], Random(0)
    for sketch in sketches_in(file.read_text(encoding="utf-8")):
        if wrong := list(faults(sketch)):
            found.append(f"{sketch.domain.name}, {sketch.lines[0].user!r}: {wrong}")
            continue
        dialogue = sketched(sketch, MULTIWOZ, {}, rng)
        slots = {slot.name: slot for slot in dialogue.schema}
        for turn in dialogue.turns:
            assert not set("{}\x00") & set(turn.system + turn.user)
            for name, label in turn.state.items():
                assert label in (*(slots[name].values or [label]), DONTCARE), turn
    assert not found, "\n".join(found)


def test_a_blank_keeps_its_value_and_a_second_one_differs():
    (sketch,) = sketches_in('''[trip]
dialogues = """
>> To {train-destination}, any day. => train-destination; train-day=*
>> No, {train-destination:2}. => train-destination:2; train-day=-
>> And a cab there. => taxi-destination={train-destination:2}
"""''')
    for seed in range(20):
        first, second, third = sketched(sketch, MULTIWOZ, {}, Random(seed)).turns
        old, new = first.state["train-destination"], second.state["train-destination"]
        assert old != new and old.lower() in first.user.lower() and new.lower() in second.user.lower()
        assert first.state["train-day"] == DONTCARE
        assert third.state == {"train-destination": new, "taxi-destination": new}


def test_another_schema_gets_only_the_sketches_with_their_own_slots():
    own = sketches_for((Slot("colour"),))
    assert own and all(sketch.domain.slots for sketch in own if sketch.slots())
    assert len(sketches_for(MULTIWOZ)) > len(own)
