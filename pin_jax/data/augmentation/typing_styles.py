"""Turns assembled wordings into typed text, tidy or sloppy, without touching the values that are copied."""

import re
from dataclasses import dataclass
from random import Random

from pin_jax.data.augmentation.templates import one_of

_MARK = "\x00"
_ARTICLE = re.compile(rf"\b([Aa])n? (?={_MARK}?(\w+))")
_VOWEL_SOUND = re.compile(r"(?!uni|us[eu]|eu|one|once|uk)[aeiou]|hour|honest|8|1[18]$", re.IGNORECASE)
_LOOSE = re.compile(r" +(?=[ ,.?!])|,(?=[,.?!])|(?<!\.)\.(?=[?!]|\.(?!\.))|(?<=[?!])[.,]")
_SENTENCE_START = re.compile(r"(?<![ap]\.m)[.?!] [a-z]")
_ASKING = re.compile(
    r"(?:^|[,.?!] )(?:(?:and|also|so|oh|actually|but) )?"
    r"(?:(?:can|could|would|will|does|is|are|may|shall) (?:you|i|we|it|there|that)|(?:do|have) you|how about"
    r"|what about|any chance|how (?:much|long|can)|what's|where (?:can|should|could))\b[^.?!]*$",
    re.IGNORECASE,
)
_CHAT = {
    "please": ("pls", "plz"), "thanks": ("thx", "ta", "thnx"), "thank you": ("ty", "thanku"), "you": ("u",),
    "your": ("ur",), "are": ("r",), "people": ("ppl",), "okay": ("ok", "k"), "with": ("w/", "w"),
    "without": ("w/o",), "want to": ("wanna",), "going to": ("gonna",), "because": ("cos", "bc"),
    "and": ("&", "n", "+"), "about": ("abt",), "actually": ("actly", "acc"), "never mind": ("nvm",),
    "by the way": ("btw",), "i don't know": ("idk", "dunno"), "i don't care": ("idc",),
    "sorry": ("soz", "sry"), "something": ("smth", "sth"), "anything": ("anythin",),
    "nights": ("nites", "nts"), "night": ("nite",), "restaurant": ("resto", "restaraunt", "resturant"),
    "number": ("no.", "num"), "yes": ("ya", "yh", "ye"), "tickets": ("tix",), "from": ("frm",),
    "leaving": ("lvg", "leavin"), "looking": ("lookin",), "before": ("b4",), "really": ("rly",),
    "probably": ("prob", "prolly"), "whatever": ("whatevs", "w/e"), "appointment": ("appt",),
    "centre": ("ctr", "center"), "expensive": ("exp", "expensiv"), "would": ("wld",), "arriving": ("arr",),
    "departing": ("dep",), "reservation": ("res",), "give me": ("gimme",), "need": ("nd",),
    "to": ("2", "t"), "for": ("4", "fr"), "at": ("@",), "the": ("teh", "th", "da"), "after": ("aftr", "aft"),
    "hotel": ("htl", "hotl"), "train": ("trn", "trian"), "taxi": ("txi", "taxy"), "cheap": ("chp", "cheep"),
    "moderate": ("mod", "modrate"), "north": ("nth", "nrth"), "south": ("souf", "soth"), "west": ("wst",),
    "east": ("est",), "parking": ("prkng", "parkin"), "table": ("tbl", "tabel"), "book": ("bk",),
    "booking": ("bkg",), "guesthouse": ("gsthouse", "guesthse"), "around": ("arnd", "round"),
    "somewhere": ("smwhr", "sumwhere"), "arrive": ("arr", "ariv"), "leave": ("lv", "leav"),
    "instead": ("insted", "instd"), "change": ("chng",), "stars": ("strs",), "what": ("wat", "wot"),
}  # fmt: skip
_CHAT_WORD = re.compile(rf"(?<![\w'])(?:{'|'.join(sorted(_CHAT, key=len, reverse=True))})(?![\w'])")
_SECOND_PERSON = {
    "I'm": "you're", "I am": "you are", "I": "you", "we": "you", "me": "you", "us": "you", "my": "your",
    "our": "your", "myself": "yourself", "mine": "yours",
}  # fmt: skip
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_SECOND_PERSON)})\b")
_LONG_WORD = re.compile(r"[A-Za-z]{4,}")
_KEY_ROWS = "qwertyuiop asdfghjkl zxcvbnm"


def verbatim(value: str) -> str:
    """Marks words that must reach the utterance as they are, but for their case."""
    return f"{_MARK}{value}{_MARK}"


def addressed(text: str) -> str:
    """Words that the user says of themselves, as the system would say them to the user."""
    pieces = text.split(_MARK)
    pieces[::2] = [_FIRST_PERSON.sub(lambda match: _SECOND_PERSON[match[0]], piece) for piece in pieces[::2]]
    return _MARK.join(pieces)


def sentence(clause: str) -> str:
    if not clause or clause[-1] in ".?!":
        return clause
    return clause + ("?" if _ASKING.search(clause) else ".")


def _article(match: re.Match[str]) -> str:
    if match.string.count(_MARK, 0, match.start()) % 2 or (match[1] == "A" and match.start()):
        return match[0]
    return match[1] + ("n " if _VOWEL_SOUND.match(match[2]) else " ")


def _misspelt(word: str, rng: Random) -> str:
    """A weekday gets one slip and its short form none, since more could not be read."""
    if word.lower() in ("tues", "weds", "thur", "thurs"):
        return word
    if not word.lower().endswith("day") and len(word) > 4 and rng.random() < 0.3:
        return word[0] + re.sub("[aeiou]", "", word[1:], count=one_of((0, 0, 1), rng))
    at = rng.randrange(1, len(word) - 1)
    start, letter, rest = word[:at], word[at], word[at + 1 :]
    neighbour = _KEY_ROWS[_KEY_ROWS.index(letter.lower()) - 1].strip() or letter
    return start + one_of((rest, letter * 2 + rest, rest[0] + letter + rest[1:], neighbour + rest), rng)


@dataclass(frozen=True, slots=True)
class TypingStyle:
    lower_case: bool = False
    final_stop: bool = True
    punctuation: bool = True
    abbreviations: float = 0.0
    """The share of the words with a chat form that take it."""
    typos: float = 0.0
    """The share of the longer words that are misspelt."""

    def typed(self, text: str, rng: Random) -> str:
        text = _ARTICLE.sub(_article, text.strip())
        pieces = text.replace(f".{_MARK}.", f".{_MARK}").split(_MARK)
        pieces[0] = pieces[0][:1].upper() + pieces[0][1:]
        pieces[::2] = [piece and self._typed_piece(piece, rng) for piece in pieces[::2]]
        if not self.final_stop:
            pieces[-1] = pieces[-1].rstrip(".")
        text = "".join(pieces)
        return text.lower() if self.lower_case else text

    def _typed_piece(self, text: str, rng: Random) -> str:
        text = _SENTENCE_START.sub(lambda match: match[0].upper(), _LOOSE.sub("", text))
        if self.abbreviations:
            text = _CHAT_WORD.sub(
                lambda match: one_of(_CHAT[match[0]], rng) if rng.random() < self.abbreviations else match[0],
                text.lower(),
            )
        if self.typos:
            text = _LONG_WORD.sub(
                lambda match: _misspelt(match[0], rng) if rng.random() < self.typos else match[0], text
            )
        return text if self.punctuation else re.sub(r"[,.!?](?!\w)|'", "", text)


TIDY = TypingStyle()
_STYLES = (
    *[TIDY] * 9,
    *[TypingStyle(final_stop=False)] * 2,
    *[TypingStyle(lower_case=True, final_stop=False)] * 3,
    TypingStyle(typos=0.1),
    TypingStyle(lower_case=True, punctuation=False),
    TypingStyle(lower_case=True, final_stop=False, abbreviations=0.6, typos=0.08),
    TypingStyle(lower_case=True, punctuation=False, abbreviations=0.7, typos=0.05),
    TypingStyle(lower_case=True, punctuation=False, abbreviations=0.3, typos=0.2),
    TypingStyle(final_stop=False, typos=0.2),
    TypingStyle(lower_case=True, punctuation=False, abbreviations=0.8, typos=0.3),
    TypingStyle(lower_case=True, final_stop=False, abbreviations=0.4, typos=0.4),
)


def drawn_style(rng: Random) -> TypingStyle:
    return one_of(_STYLES, rng)
