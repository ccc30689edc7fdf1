"""Finds the files that hold a corpus's splits, given a file, a folder or a zip archive."""

import functools
import hashlib
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from pin_jax.data.sources.split_names import SPLITS, folder_split, is_data, named_splits, one_split
from pin_jax.data.sources.text_input import STDIN, File
from pin_jax.errors import UserError

_SPLIT_LISTS = {"vallistfile": "dev", "testlistfile": "test"}
_WHOLE_CORPUS = ("data.json", "dialogues.json")
_SCHEMA = "schema.json"
_UNREADABLE = re.compile(r"\.(parquet|arrow|xlsx?|ods|zip|bz2|xz|zst)$", re.IGNORECASE)
_MAX_ENTRIES = 200_000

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
    unread: tuple[str, ...] = ()
    """The other files of the folder or archive that may hold data."""

    @property
    def lacks_test_list(self) -> bool:
        """Whether this is a file named as MultiWOZ's whole release, with nothing to say what is for test."""
        return "test" not in self.id_lists and _stem(PurePosixPath(self.files[0][1].name)) == "data"

    def digest(self) -> str:
        """A hash of the files' bytes and roles, which costs no parsing."""
        digest = hashlib.sha256(bytes(self.lacks_test_list))
        schemas = [("schema", file) for file in dict.fromkeys(self.schemas.values())]
        for role, file in (*self.files, *self.id_lists.items(), *schemas):
            with file.stream() as stream:
                digest.update(role.encode() + hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


def listed(paths: Iterable[object], most: int = 20) -> str:
    names = list(map(str, paths))
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _stem(path: PurePosixPath) -> str:
    return path.name.lower().partition(".")[0]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$"))


def _list_folder(folder: Path) -> Listing:
    def refuse(error: OSError) -> None:
        # Without access to a folder that is no split, such as `lost+found`, no data is lost.
        if any(map(folder_split, Path(error.filename).relative_to(folder).parts)):
            raise UserError(f"{error.filename}: cannot be read: {error.strerror}")

    listing: Listing = {}
    for count, (parent, folders, names) in enumerate(os.walk(folder, onerror=refuse, followlinks=True)):
        here = Path(parent).resolve()
        # A link to a folder above would never end.
        folders[:] = [f for f in folders if not (_is_hidden(f) or here.is_relative_to((here / f).resolve()))]
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        listing.update({inside / name: File.at(Path(parent, name)) for name in names if not _is_hidden(name)})
        if count + len(listing) > _MAX_ENTRIES:
            raise UserError(f"{folder}: holds over {_MAX_ENTRIES:,} files; give the corpus's own folder")
    return listing


def _list_archive(path: Path) -> Listing:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"{path}: a broken or incomplete zip archive ({error})") from None
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise UserError(f"{path}: the archive is encrypted; unpack it and give the folder")
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        raise UserError(f"{path}: a spreadsheet program's own file; save the sheet as CSV, in UTF-8")
    members = {PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()}
    return {
        inside: File(f"{path}/{member.filename}", functools.partial(archive.open, member))
        for inside, member in members.items()
        if not any(map(_is_hidden, inside.parts))
    }


def _id_lists(listing: Listing, folder: PurePosixPath) -> dict[str, File]:
    paths = sorted(path for path in listing if _stem(path) in _SPLIT_LISTS and path.parent == folder)
    return {_SPLIT_LISTS[_stem(path)]: listing[path] for path in paths}


def _corpus_in(
    folder: PurePosixPath, below: list[PurePosixPath], listing: Listing, source: str
) -> Source | None:
    here = [path for path in below if path.parent == folder]
    whole = [path for path in here if path.name.lower().removesuffix(".gz") in _WHOLE_CORPUS]
    id_lists = _id_lists(listing, folder) if whole else {}
    # MultiWOZ's `train_db.json` is a timetable, and its `data.json` holds every split.
    splits = named_splits([path for path in here if "_db." not in path.name])
    splits |= {path: folder_split(path.parts[len(folder.parts)]) for path in below if path.parent != folder}
    files = [
        (split, listing[path])
        for split in ([] if id_lists else SPLITS)
        for path in one_split(split, [path for path in splits if splits[path] == split], folder, source)
    ]
    if files:
        return Source(files)
    return Source([("train", listing[whole[0]])], id_lists) if whole else None


def _choose(data: list[PurePosixPath], listing: Listing, source: str) -> Source:
    """The corpus that lies nearest the top of a folder or archive."""
    below: dict[PurePosixPath, list[PurePosixPath]] = {}
    for path in data:
        for folder in path.parents:
            below.setdefault(folder, []).append(path)
    for depth in sorted({len(folder.parts) for folder in below}):
        level = {folder: paths for folder, paths in below.items() if len(folder.parts) == depth}
        found = {f: corpus for f, paths in level.items() if (corpus := _corpus_in(f, paths, listing, source))}
        if len(found) > 1:
            raise UserError(f"{source} holds several corpora ({listed(found)}); give one of them")
        if found:
            return found.popitem()[1]
    try:
        if data:
            split = folder_split(Path(source).name) or "train"
            return Source([(split, listing[path]) for path in one_split(split, data, None, source)])
    except UserError:
        pass
    raise UserError(
        f"{source}: no corpus here; give one file, or name them train.jsonl, dev.jsonl and test.jsonl"
        + f" (it holds {listed(data)})" * bool(data)
    )


def _among(listing: Listing, source: str) -> Source:
    data = sorted(path for path in listing if is_data(path) and _stem(path) not in (*_SPLIT_LISTS, "schema"))
    corpus = _choose(data, listing, source)
    read = {file for _, file in corpus.files}
    schemas = {}
    for path in (path for path in data if listing[path] in read):
        # A schema describes the data files beside it, and those in the folders below.
        if above := [listing[folder / _SCHEMA] for folder in path.parents if folder / _SCHEMA in listing]:
            schemas[listing[path].name] = above[0]
    others = [*data, *sorted(path for path in listing if _UNREADABLE.search(path.name))]
    return replace(corpus, schemas=schemas, unread=tuple(str(p) for p in others if listing[p] not in read))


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
    if path.is_dir():
        return _among(_list_folder(path), source)
    if _is_archive(path):
        return _among(_list_archive(path), source)
    name = PurePosixPath(path.name)
    beside = path.parent.glob("*") if _stem(name) == "data" else ()
    id_lists = _id_lists({PurePosixPath(other.name): File.at(other) for other in beside}, name.parent)
    split = named_splits([name])[name] or folder_split(path.parent.name)
    # A file that is named as a part of a corpus lies in a data folder.
    schema = path.with_name(_SCHEMA)
    is_described = (split or name.name.startswith("dialogues_")) and schema.is_file()
    schemas = {source: File.at(schema)} if is_described else {}
    files = [("train" if id_lists else split or "train", File.at(source))]
    return Source(files, id_lists, path.is_file(), schemas)
