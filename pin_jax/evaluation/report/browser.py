"""What the page's dialogue browser shows, as JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pin_jax.data.dialogue import Dialogue, State, as_heard, filled
from pin_jax.evaluation.report.analysis import error_kind
from pin_jax.evaluation.scores import compare
from pin_jax.models.interface import Evidence, Stream

_LEAST_WEIGHT = 0.02
"""Less attention than this would not show, and leaving it out keeps the page small."""


def _attention(evidence: Evidence, slot: int) -> dict[str, Any]:
    weights = evidence.attention[slot]
    return {
        "weights": {
            int(word): round(float(weights[word]), 2) for word in np.flatnonzero(weights >= _LEAST_WEIGHT)
        },
        "facts": {name: round(float(values[slot]), 2) for name, values in evidence.facts.items()},
    }


def browsed(
    dialogue: Dialogue, states: Sequence[State], stream: Stream, slots: Sequence[str], rules: str
) -> dict[str, Any]:
    turns = []
    for turn, state in zip(as_heard(dialogue).turns, states, strict=True):
        evidence = stream.explain(turn, dialogue.normalised)
        gold, predicted, right = compare(dialogue, turn, state, rules)
        if turn.state is None:
            predicted = filled(state)
        rows = [
            {
                "slot": slot,
                "label": gold.get(slot, ""),
                "predicted": predicted.get(slot, ""),
                "error": error_kind(gold, predicted, slot)
                if turn.state is not None and slot not in right and (slot in gold or slot in predicted)
                else "",
                **(_attention(evidence, index) if index < len(slots) else {"weights": {}, "facts": {}}),
            }
            for index, slot in enumerate(dict.fromkeys([*slots, *gold]))
        ]
        turns.append({"system": evidence.system, "user": evidence.user, "slots": rows})
    return {"id": dialogue.id, "turns": turns}
