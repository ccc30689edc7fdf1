"""TRADE's normalisation of MultiWOZ text, on which the published scores rest."""

import re

from pin_jax.data.text.plain import tidy

_MAX_WORDS = 50
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_PLURALS_IN_S = (
    "area card computer constraint dimension dinner breakfast drive hotel hour include kid laptop location "
    "machine meal place price range rating requirement restaurant specification use venue"
)
_REPLACEMENTS = {
    **{word: str(number) for number, word in enumerate(_NUMBERS.split(), 1)},
    **{f"{stem}s": f"{stem} -s" for stem in _PLURALS_IN_S.split()},
    **{f"{stem}es": f"{stem} -s" for stem in ("business", "inch", "lunch")},
    **{f"{stem}ly": f"{stem} -ly" for stem in ("cheap", "expensive", "moderate")},
    **{f"{verb}n't": f"{verb} not" for verb in ("are", "could", "did", "do", "does", "is", "was", "were")},
    **{f"{who}'re": f"{who} are" for who in ("there", "they", "you")},
    **{f"{who}'ve": f"{who} have" for who in ("i", "we")},
    **{f"{who}'d": f"{who} would" for who in ("i", "you")},
    **{f"{what}range": f"{what} range" for what in ("drive", "price", "weight")},
    "anywhere": "any where",
    "batterylife": "battery life",
    "batteryrating": "battery rating",
    "can't": "cannot",
    "cheaper": "cheap -er",
    "children": "child -s",
    "families": "family -s",
    "harddrive": "hard drive",
    "i'm": "i am",
    "inpricey": "cheap",
    "kidfriendly": "kid friendly",
    "policies": "policy -s",
    "upmarket": "expensive",
    "won't": "will not",
    "you'll": "you will",
}
_CHARACTERS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", ";": ",", "/": " and ", "-": " ", **dict.fromkeys('"<>@()')}
)
_PUNCTUATION = re.compile(r"[?.,!](?:(?<![0-9].)|(?![0-9]))|'s")
_EDGE_APOSTROPHE = re.compile(r"'(?:(?<!\S')|(?!\S))")
_ADJACENT_NUMBERS = re.compile(r" [0-9]+(?: [0-9]+)+(?= )")
_PHONE_NUMBER = re.compile(r" 0[0-9]{2,}(?: [0-9]{3,})+(?= )")
_B_AND_B = re.compile(r"\bb(?:&| and )b(?=s?\b)")


def _split(text: str) -> str:
    """The words of text in lower case, with a space on each side of each."""
    text = _PUNCTUATION.sub(r" \g<0> ", text.translate(_CHARACTERS))
    words, replaced = [], ""
    for word in _EDGE_APOSTROPHE.sub("", text).split():
        # Of a word said twice in a row only the first is replaced: the labels hold `restaurant 2 two`.
        replaced = word if word in _REPLACEMENTS and word != replaced else ""
        words.append(_REPLACEMENTS[word] if replaced else word)
    return f" {' '.join(words)} ".replace(" . . ", " . ").replace(" good bye ", " goodbye ")


def _joined(run: re.Match[str]) -> str:
    return " " + run[0].replace(" ", "")


def normalise(text: str) -> str:
    """Raw text as TRADE prepares it. This is not idempotent: `hotel -s` would become `hotel s`."""
    text = tidy(text.lower()).replace("b&b", "bed and breakfast").replace("b and b", "bed and breakfast")
    return _ADJACENT_NUMBERS.sub(_joined, _split(text)).strip()


def normalise_faithfully(text: str) -> str:
    """`normalise`, less what changes a meaning: `2-3` is not `23`, and `kebab and beer` has no breakfast."""
    text = _B_AND_B.sub("bed and breakfast", tidy(text.lower()))
    return _PHONE_NUMBER.sub(_joined, _split(text)).strip()


def is_left_out(text: str, normalised: bool = False) -> bool:
    """Whether TRADE's preparation drops a dialogue for holding this utterance."""
    text = text if normalised else normalise(text)
    return not text.isascii() or len(text.split()) > _MAX_WORDS
