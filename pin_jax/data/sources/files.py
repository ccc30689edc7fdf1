"""Finds the files that hold a corpus's splits, given a file, a folder or a zip archive."""

import functools
import hashlib
import logging
import os
import re
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from pin_jax.data.sources.json_input import STDIN, File
from pin_jax.errors import UserError

SPLITS = ("train", "dev", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validate", "validation"), "dev"),
    "test": "test",
}
_SPLIT_LISTS = {"vallistfile": "dev", "testlistfile": "test"}
_WHOLE_CORPUS = ("data.json", "dialogues.json")
_DATA_FILE = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_MAX_DEPTH = 3

Listing = dict[PurePosixPath, File]


@dataclass(frozen=True)
class Source:
    """Data files, each with the split that its name gives it."""

    files: list[tuple[str, File]]
    id_lists: dict[str, File] = field(default_factory=dict)
    """MultiWOZ's lists of the dialogues that belong to dev and test."""
    rereadable: bool = True
    """False for a pipe."""
    schemas: dict[str, File] = field(default_factory=dict)
    """The `schema.json` that describes a data file, by that file's name."""

    def digest(self) -> str:
        """A hash of the files' bytes and roles, which costs no parsing."""
        digest = hashlib.sha256()
        schemas = [("schema", file) for file in dict.fromkeys(self.schemas.values())]
        for split, file in (*self.files, *self.id_lists.items(), *schemas):
            with file.stream() as stream:
                digest.update(split.encode() + hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


def _stem(path: PurePosixPath) -> str:
    return path.name.lower().partition(".")[0]


def _named_split(path: PurePosixPath) -> str | None:
    splits = {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", path.name.lower()) if word in _SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def _is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _list_folder(folder: Path, depth: int = _MAX_DEPTH) -> Listing:
    listing = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        if len(inside.parts) >= depth or _is_hidden(inside):
            folders.clear()
        listing.update({inside / name: File.at(Path(parent, name)) for name in names})
    return listing


def _list_archive(path: Path) -> Listing:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"{path}: a broken or incomplete zip archive ({error})") from None
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise UserError(f"{path}: the archive is encrypted; unpack it and give the folder")
    return {
        PurePosixPath(member.filename): File(
            f"{path}/{member.filename}", functools.partial(archive.open, member)
        )
        for member in archive.infolist()
        if not member.is_dir()
    }


def _id_lists(listing: Listing, folder: PurePosixPath) -> dict[str, File]:
    paths = sorted(path for path in listing if path.parent == folder and _stem(path) in _SPLIT_LISTS)
    return {_SPLIT_LISTS[_stem(path)]: listing[path] for path in paths}


def _one_file(split: str, paths: list[PurePosixPath], source: str) -> PurePosixPath:
    """Of several files that name one split: `train.jsonl` itself, or else WOZ 2.0's English."""
    plain = [path for path in paths if _DATA_FILE.sub("", path.name.lower()) in _SPLIT_WORDS]
    english = [path for path in paths if _stem(path).endswith("_en")]
    chosen = plain or english or paths
    if len(chosen) > 1:
        raise UserError(
            f"{source}: {' and '.join(map(str, chosen[:2]))} are both the {split} split; keep one"
        )
    if len(paths) > 1:
        logging.getLogger(__name__).info("%s: reading %s as the %s split", source, chosen[0], split)
    return chosen[0]


def _corpus_in(
    folder: PurePosixPath, data: list[PurePosixPath], listing: Listing, source: str
) -> Source | None:
    here = [path for path in data if path.parent == folder]
    whole = [path for path in here if path.name.lower().removesuffix(".gz") in _WHOLE_CORPUS]
    id_lists = _id_lists(listing, folder)
    files = []
    # MultiWOZ's `train_db.json` is a timetable, and its `data.json` holds every split.
    if not (whole and id_lists):
        for split in SPLITS:
            if named := [path for path in here if _named_split(path) == split and "_db." not in path.name]:
                files.append((split, listing[_one_file(split, named, source)]))
            else:
                parts = [p for p in data if p.parent.parent == folder != p.parent]
                files += [
                    (split, listing[p]) for p in parts if _SPLIT_WORDS.get(p.parent.name.lower()) == split
                ]
    if files:
        return Source(files)
    return Source([("train", listing[whole[0]])], id_lists) if whole else None


def _choose(listing: Listing, source: str) -> Source:
    """The corpus that lies nearest the top of a folder or archive."""
    data = sorted(
        path
        for path in listing
        if _DATA_FILE.search(path.name)
        and not _is_hidden(path)
        and _stem(path) not in (*_SPLIT_LISTS, "schema")
    )
    folders = sorted({folder for path in data for folder in path.parents})
    for depth in range(_MAX_DEPTH + 1):
        level = [folder for folder in folders if len(folder.parts) == depth]
        found = {folder: corpus for folder in level if (corpus := _corpus_in(folder, data, listing, source))}
        if len(found) > 1:
            raise UserError(
                f"{source} holds several corpora ({', '.join(map(str, found))}); give one of them"
            )
        if found:
            return found.popitem()[1]
    if len(data) == 1:
        return Source([("train", listing[data[0]])])
    raise UserError(
        f"{source}: no corpus here; give one file, or name them train.jsonl, dev.jsonl and test.jsonl"
    )


def _with_schemas(source: Source, listing: Listing) -> Source:
    """A `schema.json` describes the data files beside it, and those in the folders below."""
    paths = {file.name: path for path, file in listing.items()}
    schemas = {}
    for _, file in source.files:
        above = (folder / "schema.json" for folder in paths[file.name].parents)
        if nearest := next((listing[path] for path in above if path in listing), None):
            schemas[file.name] = nearest
    return replace(source, schemas=schemas)


def _is_archive(path: Path) -> bool:
    # A pipe can be read only once, so only a regular file is looked into.
    if not path.is_file():
        return False
    with File.at(path).stream() as stream:
        return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def find_files(source: str) -> Source:
    """The files of a source that exists. Archives are read in memory, never extracted."""
    if source == STDIN:
        return Source([("train", File.at(source))], rereadable=False)
    path = Path(source).expanduser()
    if path.is_dir() or _is_archive(path):
        listing = _list_folder(path) if path.is_dir() else _list_archive(path)
        return _with_schemas(_choose(listing, source), listing)
    name = PurePosixPath(path.name)
    beside = _list_folder(path.parent, depth=0) if _stem(name) == "data" else {}
    split = _named_split(name) or _SPLIT_WORDS.get(path.parent.name)
    # A file that is named as a part of a corpus lies in a data folder.
    schema = path.with_name("schema.json")
    is_described = (split or name.name.startswith("dialogues_")) and schema.is_file()
    schemas = {source: File.at(schema)} if is_described else {}
    id_lists = _id_lists(beside, name.parent)
    return Source(
        [("train" if id_lists else split or "train", File.at(source))], id_lists, path.is_file(), schemas
    )
