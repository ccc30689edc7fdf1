"""What the page's dialogue browser shows, as JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pin_jax.data.dialogue import Dialogue, State, as_heard, filled
from pin_jax.evaluation.report.analysis import Finding, Findings
from pin_jax.models.interface import Evidence, Model, Params

Row = dict[str, Any]
_LEAST_WEIGHT = 0.02
"""Less attention than this would not show, and leaving it out keeps the page small."""


def _row(finding: Finding) -> Row:
    """Every row has a slot and a label. Its other fields are left out if empty, for the same reason."""
    return {name: value for name, value in finding._asdict().items() if value or name == "label"}


def _attention(evidence: Evidence, slot: int) -> Row:
    weights = evidence.attention[slot]
    return {
        "weights": {
            int(word): round(float(weights[word]), 2) for word in np.flatnonzero(weights >= _LEAST_WEIGHT)
        },
        "facts": {name: round(float(values[slot]), 2) for name, values in evidence.facts.items()},
    }


def browsed(dialogue: Dialogue, states: Sequence[State], found: Findings) -> dict[str, Any]:
    turns = []
    for index, (turn, state) in enumerate(zip(as_heard(dialogue).turns, states, strict=True)):
        # What is predicted is shown even where it is not scored.
        rows: dict[str, Row] = {
            slot: {"slot": slot, "label": "", "predicted": value, "unscored": True}
            for slot, value in filled(state).items()
        }
        rows |= {finding.slot: _row(finding) for finding in found.get(index, ())}
        slots = [rows[slot] for slot in sorted(rows)]
        turns.append({"said": [turn.system, turn.user], "scored": index in found, "slots": slots})
    return {"id": dialogue.id, "turns": turns}


def add_details(shown: dict[str, Any], dialogue: Dialogue, model: Model, params: Params) -> None:
    """Give a browsed dialogue its confidence and attention, which come only from a turn-by-turn pass."""
    model = model.for_dialogue(dialogue)
    tracking, explaining = model.stream(params), model.stream(params)
    for entry, turn in zip(shown["turns"], as_heard(dialogue).turns, strict=True):
        state, confidence = tracking.update(turn, dialogue.normalised)
        evidence = explaining.explain(turn, dialogue.normalised)
        rows = {
            slot: {"slot": slot, "label": ""} | _attention(evidence, index)
            for index, slot in enumerate(model.slots)
        }
        for row in entry["slots"]:
            slot = row["slot"]
            rows[slot] = rows.get(slot, {}) | row
            if slot in confidence and state[slot] == row.get("predicted"):
                rows[slot]["confidence"] = round(float(confidence[slot]), 3)
        entry.update(system=evidence.system, user=evidence.user, slots=list(rows.values()))
