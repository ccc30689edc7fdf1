"""How a slot's labels spell what was typed, and so how a model spells a value."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pin_jax.data.dialogue import LISTED_NONE, NONE
from pin_jax.data.text.rules import TextRules

TYPED, LOWER, UPPER = "typed", "lower", "upper"
READ = "read"
"""As the model reads it, which is MultiWOZ's spelling under its rules: `5pm` is `17:00`."""
KNOWN = "known"
"""As typed, but a known value keeps the spelling that a schema or the labels give it, even a code."""

_ENOUGH_LABELS, _LEAST_RESPELLED = 1000, 3
_ORDINARY = re.compile(r"[0-9][0-9:.]*(?:[ap]\.?m\.?|st|nd|rd|th)", re.IGNORECASE)


def _styled(typed: str, words: Sequence[str], style: str) -> str:
    if style == READ:
        # The model reads these marks only so that other slots can copy them.
        return " ".join(word for word in words if word not in '"<>@()-')
    return typed.lower() if style == LOWER else typed.upper() if style == UPPER else typed


def fit_style(said: Iterable[tuple[str, list[str], str]], rules: TextRules, default: str) -> str:
    """The style that gives the most labels, from each with its words and an utterance that has them."""
    if not rules.keeps_typing:
        return TYPED
    right = Counter(dict.fromkeys([default, TYPED, LOWER, UPPER], 0))
    respelled_codes = 0
    for value, words, utterance in itertools.islice(said, _ENOUGH_LABELS):
        typed = rules.spell(words, [utterance])
        styles = {*right, READ} if rules.rewrites else set(right)
        right.update(style for style in sorted(styles) if _styled(typed, words, style) == value)
        respelled_codes += typed != value and is_code(value)
    best = right.most_common(1)[0][0]
    return KNOWN if best == TYPED and respelled_codes >= _LEAST_RESPELLED else best


def is_code(text: str) -> bool:
    """Whether its letter case and punctuation may matter, as they do in `xAy26`."""
    return any(
        (any(map(str.isdigit, part)) and part.lower() != part.upper() and not _ORDINARY.fullmatch(part))
        or part not in (part.lower(), part.upper(), part.title(), part.capitalize())
        for part in text.split()
    )


def spelled(typed: str, words: Sequence[str], label: str | None, style: str) -> str:
    """The value for a typed stretch with these words, and the known `label` that it stands for, if any."""
    if label is None:
        value = _styled(typed, words, style)
        # Only a slot that has been labelled so can take the answer "none".
        return NONE if value.casefold() == LISTED_NONE.casefold() else value
    is_another_code = _bare(typed) == _bare(label) and (is_code(typed) or is_code(label))
    return typed if style == TYPED and is_another_code else label


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
