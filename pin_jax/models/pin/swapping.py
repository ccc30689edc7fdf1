"""Value swapping: a value that a dialogue says verbatim becomes another, in text and labels alike.

It teaches the generator to read a value from the dialogue instead of remembering it. Made-up values,
with unknown words in them, teach it where a new name ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pin_jax.data.batching.ragged import Ragged, offsets_of, runs
from pin_jax.data.text.lexicon import OPEN_SLOT_VALUES
from pin_jax.models.pin.features import ANY, Labelled, TokenizedDialogues
from pin_jax.models.pin.vocabulary import EOS, SPECIAL_WORDS

_MADE_UP_IDS = 2**30
"""Made-up words get ids from here, past those of any real word."""

_LONGER, _NEW_WORDS, _ORDINARY = 0.35, 0.6, 0.5
"""The share of made-up names that get a further word; of their words that are replaced; and of those
that become any word of the vocabulary, rather than an unknown one."""


class Mentions(NamedTuple):
    """The values that can be swapped, each in one dialogue, and where they are said and labelled."""

    value: np.ndarray
    slot: np.ndarray
    """The values are sorted by this."""
    said_at: np.ndarray
    """The first word of each mention, in rising order."""
    said: np.ndarray
    """The value of each mention, as an index into `value`."""
    labelled_at: np.ndarray
    """Places in the flattened labels."""
    labelled: np.ndarray


def find_mentions(data: Labelled) -> Mentions:
    labels, tokenized, values = data.labels.values, data.tokenized, data.values
    slots = labels.shape[1]
    is_open = np.array([np.count_nonzero(np.unique(column) > ANY) >= OPEN_SLOT_VALUES for column in labels.T])
    places = np.flatnonzero(labels > ANY)
    dialogue_of = np.repeat(np.arange(len(tokenized.turns)), tokenized.turns)[places // slots]
    keys = dialogue_of * len(values.lengths) + labels.ravel()[places]
    pairs, first, pair_of = np.unique(keys, return_index=True, return_inverse=True)
    dialogue, value = np.divmod(pairs, len(values.lengths))
    first_turn, slot = np.divmod(places[first], slots)

    said_at, said = _occurrences(tokenized, dialogue, values[value])
    # A value must be said by the turn that first labels it, and belong to open slots only.
    turn_ends = np.cumsum(tokenized.utterances.values.sum(1))
    usable = np.bincount(said[said_at < turn_ends[first_turn[said]]], minlength=len(pairs)) > 0
    usable[pair_of[~is_open[places % slots]]] = False
    # Of two values that share a word of the text, as "cambridge" and "cambridge lodge" do, the longer has it.
    length = values.lengths[value[said]] - 1
    covered, rank = runs(said_at, length), np.repeat(length * len(said) + np.arange(len(said)), length)
    owner = np.zeros(len(tokenized.ids), np.int64)
    np.maximum.at(owner, covered, rank)
    whole = np.bincount(np.repeat(np.arange(len(said)), length), owner[covered] != rank, len(said)) == 0
    usable[said[~whole]] = False

    kept = np.flatnonzero(usable)
    kept = kept[np.argsort(slot[kept], kind="stable")]
    renumbered = np.full(len(pairs), -1)
    renumbered[kept] = np.arange(len(kept))
    order = np.argsort(said_at)
    order = order[usable[said[order]]]
    labelled = usable[pair_of]
    return Mentions(
        value[kept],
        slot[kept],
        said_at[order],
        renumbered[said[order]],
        places[labelled],
        renumbered[pair_of[labelled]],
    )


def _occurrences(
    tokenized: TokenizedDialogues, dialogue: np.ndarray, targets: Ragged
) -> tuple[np.ndarray, np.ndarray]:
    """Where each target's words stand together in an utterance of its dialogue, and which target that is."""
    words = int(max(tokenized.ids.max(), targets.values.max(initial=0))) + 1
    keys = np.repeat(np.arange(len(tokenized.turns)), tokenized.words.lengths) * words + tokenized.ids
    order = np.argsort(keys, kind="stable")
    wanted = dialogue * words + targets.values[targets.offsets[:-1]]
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    start, target = order[runs(low, high - low)], np.repeat(np.arange(len(wanted)), high - low)

    length = targets.lengths[target] - 1
    ends = np.cumsum(tokenized.utterances.values.ravel())
    fits = start + length <= ends[np.searchsorted(ends, start, "right")]
    start, target, length = start[fits], target[fits], length[fits]
    differs = tokenized.ids[runs(start, length)] != targets.values[runs(targets.offsets[target], length)]
    same = np.bincount(np.repeat(np.arange(len(start)), length), differs, len(start)) == 0
    return start[same], target[same]


@dataclass(frozen=True)
class Swapping(Labelled):
    """Labelled dialogues whose values are swapped anew in each epoch."""

    mentions: Mentions
    numbers: np.ndarray
    """For each word id, whether it is a number."""
    known_words: int
    swap: float
    made_up: float

    def augmented(self, rng: np.random.Generator) -> Labelled:
        mentions, tokenized = self.mentions, self.tokenized
        new = self._replacements(rng)
        swapped = rng.random(len(mentions.value)) < self.swap

        labels = self.labels.values.copy()
        changed = swapped[mentions.labelled]
        labels.ravel()[mentions.labelled_at[changed]] = len(self.values.lengths) + mentions.labelled[changed]
        values = Ragged(
            np.append(self.values.values, new.values), np.append(self.values.lengths, new.lengths)
        )

        changed = swapped[mentions.said]
        start, which = mentions.said_at[changed], mentions.said[changed]
        old_length, new_length = self.values.lengths[mentions.value[which]] - 1, new.lengths[which] - 1
        # The new text alternates between runs of the old one and replacements.
        kept_from = np.append(0, start + old_length)
        sources = np.column_stack([kept_from, np.append(len(tokenized.ids) + new.offsets[which], 0)])
        sizes = np.column_stack([np.append(start, len(tokenized.ids)) - kept_from, np.append(new_length, 0)])
        ids = np.append(tokenized.ids, new.values)[runs(sources.ravel(), sizes.ravel())]
        lengths = tokenized.utterances.values.ravel().copy()
        np.add.at(lengths, np.searchsorted(offsets_of(lengths), start, "right") - 1, new_length - old_length)
        tokenized = TokenizedDialogues(ids, Ragged(lengths.reshape(-1, 2), tokenized.turns))
        return Labelled(tokenized, Ragged(labels, tokenized.turns), values)

    def _replacements(self, rng: np.random.Generator) -> Ragged:
        """For each value, another that its slot takes somewhere."""
        value, slot = self.mentions[:2]
        donors = rng.integers(np.searchsorted(slot, slot, "left"), np.searchsorted(slot, slot, "right"))
        new = self.values[value[donors]]
        made_up = rng.random(len(value)) < self.made_up
        # A name may be longer than any that its slot has had, so some get a word of another name in front.
        first = new.values[new.offsets[:-1]]
        front = rng.permutation(first)
        longer = made_up & ~self.numbers[first] & ~self.numbers[front] & (rng.random(len(value)) < _LONGER)
        words, lengths = np.insert(new.values, new.offsets[:-1][longer], front[longer]), new.lengths + longer
        new_word = np.repeat(made_up, lengths) & (words != EOS) & (rng.random(len(words)) < _NEW_WORDS)
        unknown = _MADE_UP_IDS + 2 * np.arange(len(words)) + self.numbers[words]
        # Names are made of ordinary words too, as the Blue Heron is.
        ordinary = rng.integers(len(SPECIAL_WORDS), self.known_words, len(words))
        is_ordinary = ~self.numbers[words] & ~self.numbers[ordinary] & (rng.random(len(words)) < _ORDINARY)
        words = np.where(new_word, np.where(is_ordinary, ordinary, unknown), words)
        return Ragged(words.astype(np.int32), lengths)
