"""What holds for any weights: one answer by every route, and values of the kind that the schema allows."""

import functools
import random
import re
from dataclasses import replace

import jax
import numpy as np
import pytest

from pin_jax import Dialogue, Tracker, Turn
from pin_jax.data.schema import Slot
from pin_jax.data.text.typed import WEEKDAYS
from pin_jax.models.schema_dst.decoding import Belief, Decoder
from pin_jax.models.schema_dst.head import COPY, KEEP, OPERATIONS, SPAN
from pin_jax.models.schema_dst.passages import View
from pin_jax.models.schema_dst.spelling import Spelling, fit_spelling
from pin_jax.models.schema_dst.tables import table_of
from tests.models.schema_dst.small import SCHEMA, lively

WORDS = [
    "a",
    "table",
    "for",
    "4",
    "two",
    "at",
    "7pm",
    "19:30",
    "on",
    "Tue",
    "friday",
    "Zoë",
    "O'Neil",
    "xAy26",
    ",",
    "inside",
    "please",
    "你好",
    "🙂",
]


def dialogue(seed, turns, words=8):
    rng = random.Random(seed)
    texts = (" ".join(rng.choices(WORDS, k=rng.randrange(words))) for _ in range(2 * turns))
    return Dialogue(tuple(Turn(next(texts), next(texts)) for _ in range(turns)))


@functools.cache
def tracked():
    """Short dialogues that share rows, one with very long turns, and one that outgrows every view."""
    dialogues = [*(dialogue(seed, 1 + seed % 6) for seed in range(12)), dialogue(12, 3, 60), dialogue(13, 80)]
    tracker = Tracker(*lively())
    return tracker, dialogues, tracker.predict(dialogues)


def test_a_conversation_gives_the_states_of_a_batch():
    tracker, dialogues, states = tracked()
    for each, expected in zip(dialogues, states, strict=True):
        conversation = tracker.start()
        assert [conversation.update(user=turn.user, system=turn.system) for turn in each.turns] == expected
    assert len({str(state) for state in states[-1][64:]}) > 5


def test_states_depend_on_neither_neighbours_nor_later_turns():
    tracker, dialogues, states = tracked()
    cut = [Dialogue(each.turns[:2]) for each in dialogues[11::-1]]
    assert tracker.predict([*cut, Dialogue(())]) == [*(each[:2] for each in states[11::-1]), []]


def test_each_slot_gives_only_what_its_schema_allows():
    _, dialogues, states = tracked()
    allowed = {
        "seating": "inside|Terrace|None",
        "people": r"\d+",
        "arrival": r"[0-2]\d:[0-5]\d",
        "leaving": r"[0-2]\d:[0-5]\d",
        "day": "|".join(WEEKDAYS),
    }
    seen = set()
    for each, its_states in zip(dialogues, states, strict=True):
        said = "\n".join(f"{turn.system}\n{turn.user}" for turn in each.turns)
        for slot, value in {pair for state in its_states for pair in state.items() if pair[1] != "dontcare"}:
            assert re.fullmatch(allowed[slot], value) if slot in allowed else value in said
            seen.add(slot)
    assert seen >= {"guest", "seating", "people", "day"}


def test_a_dialogue_is_tracked_by_its_own_schema_unless_one_is_given():
    tracker, dialogues, _ = tracked()
    other = (Slot("note"), Slot("colour", values=("red", "blue")))
    own = [replace(each, schema=other) for each in dialogues[:12]]
    assert {slot for states in tracker.predict(own) for slot in states[-1]} == {"note", "colour"}
    assert lively()[0].with_schema(SCHEMA).for_dialogue(own[0]).slots == tracker.slots


def test_evidence_has_a_weight_for_each_word_so_far():
    model, params = lively()
    stream = model.stream(params)
    stream.explain(Turn("For two.", "Hello"), False)
    evidence = stream.explain(Turn("At 7pm"), False)
    assert (evidence.system, evidence.user, evidence.attention.shape) == ([], ["At", "7pm"], (6, 6))


def decoded(text, slot, operation, span=(), afternoon=0.0, state=None, source=0, share=0.9):
    model, _ = lively()
    (passage,) = model._split(Turn(text))
    index, slots = [each.name for each in SCHEMA].index(slot), len(SCHEMA)
    outputs = {name: np.full((slots, len(passage)), 1e-9) for name in ("starts", "ends", "listed", "copied")}
    outputs["operations"] = np.tile(np.eye(OPERATIONS)[KEEP] + 1e-9, (slots, 1))
    outputs["operations"][index, [KEEP, operation]] = 1 - share, share
    outputs["copied"][index, source] = 1
    for name, word, end in zip(("starts", "ends"), span, (0, -1), strict=False):
        outputs[name][index, np.flatnonzero(passage.window.words == word)[end]] = 1
    outputs = jax.tree.map(np.log, outputs) | {"afternoon": np.full(slots, afternoon)}
    before = Belief(state or {}, dict.fromkeys(state or {}, 1.0))
    return Decoder(table_of(SCHEMA), {}, 1.0)(before, outputs, [passage]).state.get(slot)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (("It is Zoë  O'Neil.", "guest", SPAN, (2, 5)), "Zoë  O'Neil"),
        (("half past seven", "arrival", SPAN, (0, 2), 5.0), "19:30"),
        (("half past seven", "arrival", SPAN, (0, 2), -5.0), "07:30"),
        (("7 in the evening", "arrival", SPAN, (0, 3), -5.0), "19:00"),
        (("at 12:30", "arrival", SPAN, (1, 3), -5.0), "12:30"),
        (("10 Downing Street", "arrival", SPAN, (0, 1)), None),
        (("twenty one", "people", SPAN, (0, 1)), "21"),
        (("the same time", "leaving", COPY, (), 0.0, {"arrival": "09:15"}, 3), "09:15"),
        (("the same time", "leaving", COPY, (), 0.0, {"leaving": "10:00"}, 3), "10:00"),
        (("perhaps Ann", "guest", SPAN, (1, 1), 0.0, {"guest": "Bo"}, 0, 0.4), "Bo"),
    ],
)
def test_outputs_become_values(arguments, value):
    assert decoded(*arguments) == value


def test_spelling_never_changes_a_letter_and_keeps_no_private_value():
    labelled = Dialogue((Turn("At King's College", state={"name": "kings college"}),))
    assert fit_spelling([labelled]) == {"lower_case": True, "names": []}
    assert fit_spelling([replace(labelled, multiwoz=True)])["names"] == ["kings college"]
    spell = Spelling(True, {"kingscollege": "kings college"})
    assert list(map(spell, ["the King's College", "Kinks College"])) == ["kings college", "kinks college"]


@pytest.mark.parametrize("seed", range(20))
def test_views_cover_each_passage_once_and_fit(seed):
    rng = random.Random(seed)
    view, lengths = View(512, rng.randint(6, 32)), [rng.randint(3, 192) for _ in range(rng.randrange(60))]
    stretches = list(view.stretches(lengths))
    assert [index for _, new, end in stretches for index in range(new, end)] == list(range(len(lengths)))
    assert all(start <= new < end and view.holds(lengths[start:end]) for start, new, end in stretches)
