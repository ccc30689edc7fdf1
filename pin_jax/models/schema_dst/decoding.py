"""From the outputs for a passage to the state after it."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pin_jax.data.dialogue import DONTCARE, State, domain_and_name
from pin_jax.data.schema import Slot
from pin_jax.models.interface import Block
from pin_jax.models.schema_dst.head import ANY, CLEAR, CLOSED, COPY, KEEP, LISTED, SPAN
from pin_jax.models.schema_dst.labels import likely_readings
from pin_jax.models.schema_dst.passages import Passage
from pin_jax.models.schema_dst.spelling import Spelling
from pin_jax.models.schema_dst.tables import Table

_LIKELIEST = 4
"""Starts, ends, listed values and sources that are tried."""
_NEGLIGIBLE = 0.005


class Belief(NamedTuple):
    """Neither mapping is ever changed, so conversations may share them."""

    state: State
    confidence: dict[str, float]
    """The probability that each value had in the turn that gave it."""


def _likeliest(log_probabilities: np.ndarray) -> Iterator[tuple[int, float]]:
    for index in np.argsort(-log_probabilities, kind="stable")[:_LIKELIEST].tolist():
        if (probability := float(np.exp(log_probabilities[index]))) > _NEGLIGIBLE:
            yield index, probability


class Decoder:
    """Adds up probability by value. A slot changes only if one value beats keeping it."""

    def __init__(self, table: Table, spellings: Mapping[Slot, Spelling], readiness: float) -> None:
        self._table, self._readiness = table, readiness
        self.is_closed = table.sorts == CLOSED
        self._spellings = [spellings.get(slot, Spelling()) for slot in table.schema]

    def _spans(
        self, index: int, outputs: Block, passages: Sequence[Passage]
    ) -> Iterator[tuple[str, str, float]]:
        """Each likely phrase, a value that it stands for, and the probability of both."""
        offsets, phrases = [0, *itertools.accumulate(map(len, passages))], []
        pairs = itertools.product(_likeliest(outputs["starts"][index]), _likeliest(outputs["ends"][index]))
        for (first, starts), (last, ends) in pairs:
            number = bisect.bisect(offsets, first) - 1
            if number < len(passages) and (
                phrase := passages[number].phrase(first - offsets[number], last - offsets[number])
            ):
                phrases.append((phrase, starts * ends))
        # Two mentions of a value waste half of the probability on a start in one and an end in the other.
        total, kind = max(sum(share for _, share in phrases), 0.5), self._table.schema[index].type
        afternoon = 0.5 + 0.5 * float(np.tanh(outputs["afternoon"][index] / 2))
        heard = [text for passage in passages for text in (passage.turn.system, passage.turn.user)]
        for phrase, share in phrases:
            is_text = kind == "text"
            meanings = (self._spellings[index](phrase, heard),) if is_text else likely_readings(kind, phrase)
            for value, part in zip(
                meanings, (1 - afternoon, afternoon) if meanings[1:] else (1,), strict=False
            ):
                yield phrase.lower(), value, part * share / total

    def _copies(self, index: int, outputs: Block, state: State) -> Iterator[tuple[str, float]]:
        schema = self._table.schema
        for source, share in _likeliest(outputs["copied"][index]):
            if value := state.get(schema[source].name):
                allowed = schema[index].values or (value,)
                yield from ((each, share) for each in allowed if each.lower() == value.lower())

    def _candidates(
        self,
        index: int,
        operations: list[float],
        outputs: Block,
        spans: list[tuple[str, float]],
        state: State,
    ) -> Counter[str]:
        """The probability of each value, where "" empties the slot."""
        ways = {
            SPAN: lambda: spans,
            LISTED: lambda: ((self._table.values[v], p) for v, p in _likeliest(outputs["listed"][index])),
            COPY: lambda: self._copies(index, outputs, state),
        }
        candidates: Counter[str] = Counter()
        candidates.update({"": operations[CLEAR], DONTCARE: operations[ANY]})  # type: ignore[arg-type]
        for operation, way in ways.items():
            for value, share in way() if operations[operation] > _NEGLIGIBLE else ():
                candidates[value] += operations[operation] * share  # type: ignore[assignment]
        return candidates

    def __call__(self, belief: Belief, outputs: Block, passages: Sequence[Passage]) -> Belief:
        """`outputs` have a row for each slot, and their tokens are those of `passages`.

        A phrase that the user says once fills one slot of a domain, the one that is surest to change.
        """
        operations, said = np.exp(outputs["operations"]), passages[-1].turn.user.lower()
        state, confidence, keep = dict(belief.state), dict(belief.confidence), operations[:, KEEP]
        taken: set[tuple[str, str]] = set()
        for index in sorted(np.flatnonzero((1 - keep) * self._readiness > keep).tolist(), key=keep.item):
            name, shares = self._table.schema[index].name, operations[index].tolist()
            domain, _ = domain_and_name(name)
            found = self._spans(index, outputs, passages) if shares[SPAN] > _NEGLIGIBLE else ()
            spans = [span for span in found if (domain, span[0]) not in taken]
            candidates = self._candidates(index, shares, outputs, [span[1:] for span in spans], belief.state)
            staying = shares[KEEP] + candidates.pop(state.get(name, ""), 0)
            ((value, probability),) = candidates.most_common(1)
            if probability * (1 if name in state else self._readiness) > staying:
                state[name], confidence[name] = value, min(probability, 1.0)
                taken |= {
                    (domain, phrase) for phrase, its, _ in spans if its == value and said.count(phrase) == 1
                }
        state = {name: value for name, value in sorted(state.items()) if value}
        return Belief(state, {name: confidence[name] for name in state})
