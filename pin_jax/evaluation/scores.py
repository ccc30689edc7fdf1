"""The one scorer. Published figures differ by points through their rules alone, so scores name theirs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pin_jax.data.dialogue import NONE, Dialogue, State, Turn, filled
from pin_jax.data.text import multiwoz_labels
from pin_jax.data.text.multiwoz import is_left_out
from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError
from pin_jax.evaluation.prediction_files import read_predictions

RULES = ("exact", "trade")
_MULTIWOZ_SLOTS = frozenset(multiwoz_labels.SLOTS)


@dataclass(frozen=True)
class Scores:
    """Shares, from 0 to 1."""

    joint_accuracy: float
    slot_accuracy: float
    slot_f1: float
    turn_f1: float
    """The mean of each turn's F1, which TRADE calls joint F1."""
    per_slot: dict[str, float]
    """Each slot's accuracy on the turns where its label is filled."""
    turns: int
    rules: str

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        totals = {
            "Joint accuracy": self.joint_accuracy,
            "Slot accuracy": self.slot_accuracy,
            "Slot F1": self.slot_f1,
            "Mean F1 of a turn": self.turn_f1,
        }
        width = max(map(len, [*totals, *self.per_slot]))

        def rows(shares: dict[str, float]) -> list[str]:
            return [f"  {name:<{width}}  {share:7.2%}" for name, share in shares.items()]

        lines = [f"{self.turns:,} turns, {self.rules} rules", *rows(totals)]
        if self.per_slot:
            lines += ["", "Accuracy where the slot is filled", *rows(self.per_slot)]
        return "\n".join(lines)


def left_out(dialogue: Dialogue, rules: str) -> bool:
    """Whether the rules skip this dialogue, as TRADE's preparation does."""
    if rules != "trade":
        return False
    texts = (text for turn in dialogue.turns for text in (turn.system, turn.user))
    return dialogue.ends_badly or any(is_left_out(text, dialogue.normalised) for text in texts)


def compare(dialogue: Dialogue, turn: Turn, state: State, rules: str) -> tuple[State, State, set[str]]:
    """A labelled turn's gold and predicted states as the rules see them, and the filled slots that agree."""
    gold, predicted = turn.state or {}, filled(state)
    if rules == "exact":
        gold = filled(gold)
        if dialogue.multiwoz:
            gold = {slot: value for slot, value in gold.items() if slot in _MULTIWOZ_SLOTS}
    if dialogue.multiwoz:
        predicted = {slot: value for slot, value in predicted.items() if slot in _MULTIWOZ_SLOTS}
    spellings = turn.spellings or {}
    right = {
        slot
        for slot, value in predicted.items()
        if slot in gold
        and (value == gold[slot] or tidy(value) in map(tidy, (gold[slot], *spellings.get(slot, ()))))
    }
    return gold, predicted, right


def _f1(right: int, gold: int, predicted: int) -> float:
    return 2 * right / (gold + predicted) if gold + predicted else 1.0


def _score(pairs: Iterable[tuple[Dialogue, Sequence[State]]], rules: str, slots: Iterable[str]) -> Scores:
    if rules not in RULES:
        raise UserError(f"unknown rules {rules!r}; choose from {', '.join(RULES)}")
    turns = right_turns = wrong_slots = gold_values = predicted_values = 0
    turn_f1, tracked = 0.0, set(slots)
    filled_turns: Counter[str] = Counter()
    right_values: Counter[str] = Counter()
    for dialogue, states in pairs:
        if len(states) != len(dialogue.turns):
            raise UserError(
                f"dialogue {dialogue.id!r} has {len(dialogue.turns)} turns but {len(states)} states"
            )
        if left_out(dialogue, rules):
            continue
        if dialogue.multiwoz:
            tracked |= _MULTIWOZ_SLOTS
        for turn, state in zip(dialogue.turns, states, strict=True):
            if turn.state is None:
                continue
            gold, predicted, right = compare(dialogue, turn, state, rules)
            named = gold.keys() | predicted.keys()
            if not dialogue.multiwoz:
                tracked |= named
            turns += 1
            right_turns += named == right
            wrong_slots += len(named - right)
            gold_values += len(gold)
            predicted_values += len(predicted)
            turn_f1 += _f1(len(right), len(gold), len(predicted))
            filled_turns.update(slot for slot, value in gold.items() if value != NONE)
            right_values.update(right)
    if not turns:
        raise UserError(f'nothing to score: no turn that the {rules} rules count has a "state"')
    return Scores(
        joint_accuracy=right_turns / turns,
        slot_accuracy=1 - wrong_slots / (turns * max(len(tracked), 1)),
        slot_f1=_f1(right_values.total(), gold_values, predicted_values),
        turn_f1=turn_f1 / turns,
        per_slot={
            slot: right_values[slot] / filled_turns[slot] for slot in sorted(tracked & set(filled_turns))
        },
        turns=turns,
        rules=rules,
    )


def score(
    dialogues: Sequence[Dialogue],
    states: Sequence[Sequence[State]],
    rules: str = "exact",
    slots: Sequence[str] | None = None,
) -> Scores:
    """Score one list of states for each dialogue, skipping the turns that have no label.

    MultiWOZ is scored over its 30 slots, and other data over every slot that is labelled or predicted.
    `slots` adds those that are tracked but never filled here, which count towards slot accuracy alone.
    """
    if len(states) != len(dialogues):
        raise UserError(f"{len(dialogues)} dialogues but {len(states)} lists of states")
    return _score(zip(dialogues, states, strict=True), rules, slots or ())


def score_file(path: str, rules: str = "exact") -> Scores:
    """Score what `predict` wrote, or a file in TRADE's prediction layout."""
    return _score(read_predictions(path), rules, ())
