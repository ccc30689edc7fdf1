"""The difference between two trackers on the same dialogues, and whether chance can explain it."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pin_jax.data.dialogue import Dialogue, State
from pin_jax.evaluation.resampling import bootstrap_interval, permutation_p_value
from pin_jax.evaluation.rules import Frame, frames
from pin_jax.evaluation.scores import Scores, aligned, heading, score

_SLOTS_SHOWN = 10


@dataclass(frozen=True)
class Comparison:
    a: Scores
    b: Scores
    difference: float
    """B's joint accuracy less A's."""
    interval: list[float]
    """The difference's 95% interval, from a paired bootstrap over dialogues."""
    p_value: float
    """That of a two-sided, paired permutation test over dialogues."""
    per_slot: dict[str, float]
    """Each slot's part of the difference, largest first. The parts add up to it."""
    dialogues: int

    @property
    def significant(self) -> bool:
        return self.p_value < 0.05 and not self.interval[0] <= 0 <= self.interval[1]

    def as_dict(self) -> dict[str, Any]:
        sides = {"a": self.a.as_dict(), "b": self.b.as_dict()}
        shared = {"significant": self.significant, "turns": self.a.turns, "rules": self.a.rules}
        return asdict(self) | sides | shared

    def text(self, a: str, b: str) -> str:
        """For a terminal, under the names of the two sides."""
        low, high = (100 * end for end in self.interval)
        totals = {
            f"A  {a}": f"{self.a.joint_accuracy:7.2%}",
            f"B  {b}": f"{self.b.joint_accuracy:7.2%}",
            "B - A": f"{100 * self.difference:+6.2f}   (95% interval: {low:+.2f} to {high:+.2f})",
        }
        slots = [(slot, f"{100 * part:+6.2f}") for slot, part in self.per_slot.items()]
        if rest := list(self.per_slot.values())[_SLOTS_SHOWN:]:
            slots[_SLOTS_SHOWN:] = [(f"({len(rest)} more)", f"{100 * sum(rest):+6.2f}")]
        title = f"Joint accuracy on {self.dialogues:,} dialogues, "
        table = aligned(
            {
                title + heading(self.a.turns, self.a.rules, self.a.domain): totals,
                "Points of the difference, by slot": dict(slots),
            }
        )
        verdict = f"{'B' if self.difference > 0 else 'A'} is better" if self.significant else None
        return f"{table}\n\n{verdict or 'These dialogues do not tell A from B'} (p = {self.p_value:.2g})."


def _differing_slots(a: Frame, b: Frame) -> list[str]:
    """A slot that a frame does not name is rightly empty there."""
    return [slot for slot in a.credits | b.credits if a.credits.get(slot, 1) != b.credits.get(slot, 1)]


def compare_states(
    dialogues: Sequence[Dialogue],
    a: Sequence[Sequence[State]],
    b: Sequence[Sequence[State]],
    rules: str = "exact",
    domain: str | None = None,
) -> Comparison:
    """A turn that one side wins is shared equally among the slots on which the two differ."""
    first, second = (score(dialogues, states, rules, domain=domain) for states in (a, b))
    gains, counts = [], []
    by_slot: defaultdict[str, float] = defaultdict(float)
    for dialogue, *sides in zip(dialogues, a, b, strict=True):
        pairs = list(zip(*(frames(dialogue, states, rules, first.domain) for states in sides), strict=True))
        if pairs:
            gains.append(sum(of_b.credit - of_a.credit for of_a, of_b in pairs))
            counts.append(len(pairs))
        for of_a, of_b in pairs:
            if gain := of_b.credit - of_a.credit:
                for slot in (slots := _differing_slots(of_a, of_b)):
                    by_slot[slot] += gain / len(slots)
    total, largest_first = sum(counts), sorted(by_slot, key=lambda slot: (-abs(by_slot[slot]), slot))
    return Comparison(
        first,
        second,
        difference=sum(gains) / total,
        interval=bootstrap_interval(gains, counts),
        p_value=permutation_p_value(gains),
        per_slot={slot: by_slot[slot] / total for slot in largest_first},
        dialogues=len(counts),
    )


def _text(dialogue: Dialogue) -> Hashable:
    return tuple((turn.system, turn.user) for turn in dialogue.turns)


def _id(dialogue: Dialogue) -> Hashable:
    return dialogue.id.lower().removesuffix(".json"), len(dialogue.turns)


def has_text(dialogues: Sequence[Dialogue]) -> bool:
    """TRADE's prediction layout has none."""
    return any(turn.user or turn.system for dialogue in dialogues for turn in dialogue.turns)


def places(wanted: Sequence[Dialogue], among: Sequence[Dialogue]) -> list[int | None]:
    """Where each wanted dialogue is among the others. It is known by its text or, lacking that, its id."""
    key: Callable[[Dialogue], Hashable] = _text if has_text(wanted) and has_text(among) else _id
    free: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for index, dialogue in enumerate(among):
        free[key(dialogue)].append(index)
    return [found.popleft() if (found := free[key(dialogue)]) else None for dialogue in wanted]
