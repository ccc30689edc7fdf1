"""Which split a file or a folder holds, by its name."""

import re
from pathlib import PurePosixPath

from pin_jax.errors import UserError

SPLITS = ("train", "dev", "test")
_USUAL_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validate", "validation"), "dev"),
    "test": "test",
}
_WORDS = _USUAL_WORDS | {
    "trainset": "train",
    **dict.fromkeys(("devel", "development", "devset", "valset", "eval", "evaluation"), "dev"),
    **dict.fromkeys(("testing", "testset", "holdout", "heldout"), "test"),
}
_FILLERS = ("set", "split", "data")
_ENDING = re.compile(r"\.(json|jsonl|ndjson|csv|tsv)(\.gz)?$", re.IGNORECASE)
_TABLE = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def is_data(path: PurePosixPath) -> bool:
    return bool(_ENDING.search(path.name))


def is_table(name: str) -> bool:
    return bool(_TABLE.search(name))


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(hold|held).out", r"\1out", _ENDING.sub("", name.lower())))


def folder_split(name: str) -> str | None:
    """A folder is a split only if it is named for nothing else."""
    words = [word for word in _words(name) if word not in _FILLERS]
    return _WORDS.get(words[0]) if len(words) == 1 else None


def named_splits(paths: list[PurePosixPath]) -> dict[PurePosixPath, str | None]:
    """The split of each of a folder's files.

    A name can have a split's word for another reason, as `train_booking_dev` and `test_drive_train` have.
    The word that counts is the one in which the files differ, or else the last.
    """
    named = {path: [word for word in _words(path.name) if word in _WORDS] for path in paths}
    several = [words for words in named.values() if len(words) > 1]
    ends_alike = len(several) > 1 and len({words[-1] for words in several}) == 1
    return {path: _WORDS[words[0 if ends_alike else -1]] if words else None for path, words in named.items()}


def one_split(
    split: str, paths: list[PurePosixPath], folder: PurePosixPath | None, source: str
) -> list[PurePosixPath]:
    """Of the files that are named for one split, those to read: one file, its shards or a whole subfolder."""
    groups: dict[str, list[PurePosixPath]] = {}
    for path in paths:
        if folder is not None and path.parent != folder:
            groups.setdefault(f"{path.parts[len(folder.parts)]}/", []).append(path)
        else:
            groups.setdefault(re.sub("[0-9]+", "0", str(path.relative_to(folder or "."))), []).append(path)

    def rank(name: str) -> tuple[bool, ...]:
        stem = _ENDING.sub("", name.lower()).removesuffix("/")
        is_english = stem.endswith("_en")  # WOZ 2.0's folder has three languages.
        return not is_table(name), stem in _USUAL_WORDS, stem in _WORDS, not name.endswith("/"), is_english

    best = max(map(rank, groups), default=None)
    chosen = [group for name, group in groups.items() if rank(name) == best]
    if len(chosen) > 1:
        raise UserError(f"{source}: {chosen[0][0]} and {chosen[1][0]} are both the {split} split; keep one")
    return chosen[0] if chosen else []
