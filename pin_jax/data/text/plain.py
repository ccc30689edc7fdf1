"""The words of any language, and the way back to what was typed."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

_ASCII_WORD = re.compile(r"[A-Za-z0-9]+|\S")
_INVISIBLE_SPACES = "\u200b\u2060\ufeff"
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_SPACES = str.maketrans(dict.fromkeys(_INVISIBLE_SPACES, " "))
_UNSPACED = (
    "\u0e01-\u0e4f\u0e81-\u0ecf\u0edc-\u0edf"  # Thai and Lao
    "\u1000-\u103f\u104a-\u108f\ua9e0-\ua9ef\uaa60-\uaa7f"  # Burmese
    "\u1780-\u17dd"  # Khmer
    "\u3001-\u312f\u31a0-\u31ff\uff61-\uff9f"  # Kana, Bopomofo and their punctuation
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese characters
)
"""The body of a character class of the scripts that put no spaces between words, less their digits."""
_NEEDLESS_SPACE = re.compile(f"(?<=[{_UNSPACED}]) | (?=[{_UNSPACED}])")


@functools.cache
def _marks() -> str:
    """The body of a character class of accents, vowel signs and joiners, none of which `\\w` matches."""
    planes_with_marks = itertools.chain(range(0x20000), range(0xE0000, 0xE1000))
    codes = [code for code in planes_with_marks if unicodedata.category(chr(code))[0] == "M"]
    runs = [list(run) for _, run in itertools.groupby(enumerate(codes), lambda pair: pair[1] - pair[0])]
    return "".join(f"{chr(run[0][1])}-{chr(run[-1][1])}" for run in runs) + "\u00ad\u200c\u200d"


@functools.cache
def _any_word() -> re.Pattern[str]:
    return re.compile(rf"(?:[^\W_{_UNSPACED}]+[{_marks()}]*)+|[^\s{_INVISIBLE_SPACES}][{_marks()}]*")


@functools.cache
def _long_run_of_marks() -> re.Pattern[str]:
    return re.compile(rf"[{_marks()}]{{30}}(?=[{_marks()}])")


def _composed(text: str) -> str:
    if len(text) > 30:
        # Composing sorts each run of marks in quadratic time; a grapheme joiner ends a run (UAX 15).
        text = _long_run_of_marks().sub("\\g<0>\u034f", text)
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """The text with composed accents, and single plain spaces between its words."""
    return " ".join((text if text.isascii() else _composed(text).translate(_SPACES)).split())


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return _composed(_composed(word).casefold()).translate(_STRAIGHT_QUOTES)


def words(text: str) -> list[str]:
    """Case-folded runs of letters and digits; every other visible character is a word of its own.

    In a script without spaces, so is each letter, with its vowel signs and tone marks.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [_folded(word) for word in _any_word().findall(text)]


def cased_words(text: str) -> list[str]:
    """`words`, in the letter case in which they were typed."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return [_composed(word).translate(_STRAIGHT_QUOTES) for word in _any_word().findall(text)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each of `words` starts and ends in the text."""
    return [found.span() for found in (_ASCII_WORD if text.isascii() else _any_word()).finditer(text)]


def joined(its_words: Sequence[str]) -> str:
    """The words with spaces between them, except in scripts that have none."""
    return _NEEDLESS_SPACE.sub("", " ".join(its_words))
