"""Loads a corpus from a file, a folder, an archive or a name, for training, scoring or prediction."""

import contextlib
import functools
import gc
import hashlib
import json
import logging
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.label_checks import (
    LABELS,
    check_slots,
    check_whole_states,
    joined_schema,
    labelled_turns,
    tracked_slots,
)
from pin_jax.data.limits import MAX_SERVICE_SLOTS
from pin_jax.data.readers.layouts import read_file
from pin_jax.data.readers.own import as_record
from pin_jax.data.readers.schema import schema_in
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.schema import Schema
from pin_jax.data.sources.catalogue import RELEASES
from pin_jax.data.sources.demo import demo_splits
from pin_jax.data.sources.downloads import fetch
from pin_jax.data.sources.files import SPLITS, Source, find_files
from pin_jax.data.sources.json_input import STDIN, File
from pin_jax.data.text.rules import rules_for
from pin_jax.errors import UserError
from pin_jax.runtime.tensorflow_import import has_tensorflow

__all__ = [
    "Corpus",
    "check_slots",
    "evaluation_split",
    "load_corpus",
    "read_dialogues",
    "stream_dialogues",
    "training_corpus",
]

DEMO = "demo"
_READING_CODE = (
    *("readers/*.py", "sources/*.py", "text/*.py"),
    *(f"{name}.py" for name in ("corpus", "dialogue", "label_checks", "limits", "schema", "tfds_builder")),
)
Splits = dict[str, list[Dialogue]]
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    splits: Splits
    slots: tuple[str, ...]
    """The slots that are tracked."""
    text: str
    """The name of the text rules that a model trained on it records."""
    fingerprint: str
    """A hash of the dialogues as read, whatever their file is called and before a tenth is set aside."""
    schema: Schema | None = None
    """What a model that is trained on it tracks by default, where a file says so."""


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsing makes millions of objects and no cycles; looking for some would take half the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _locate(source: str) -> Source | None:
    """The source's files, downloaded if it is a corpus name; the demo corpus has none."""
    source = os.fspath(source)
    if source == DEMO:
        return None
    if source == STDIN or os.path.exists(os.path.expanduser(source)):
        return find_files(source)
    if source in RELEASES:
        return find_files(str(fetch(source)))
    raise UserError(
        f"{source}: no such file or folder, nor one of the corpora {', '.join((DEMO, *RELEASES))}"
    )


def _dialogues(files: Source | None, labels: str, schema: Schema | None) -> Iterator[tuple[str, Dialogue]]:
    """Each dialogue with its split, in the source's order."""
    if labels not in LABELS:
        raise UserError(f"data.labels is {labels!r}; choose from {', '.join(LABELS)}")
    named = SchemaLabels(schema) if schema else None
    if files is None:
        for split, dialogues in demo_splits().items():
            yield from ((split, named.applied(d, f"{DEMO}, {d.id}") if named else d) for d in dialogues)
        return

    @functools.cache
    def beside(file: File | None) -> SchemaLabels | None:
        return SchemaLabels(schema_in(file, MAX_SERVICE_SLOTS), named=False) if file else None

    listed = {
        name.removesuffix(".json"): split
        for split, file in files.id_lists.items()
        for name in file.text().split()
    }
    for split, file in files.files:
        for own_split, dialogue in read_file(
            file, labels == "changes", named or beside(files.schemas.get(file.name))
        ):
            yield own_split or listed.get(dialogue.id.removesuffix(".json"), split), dialogue


@_collector_paused()
def _read_splits(files: Source | None, source: str, labels: str, schema: Schema | None) -> Splits:
    splits: Splits = {split: [] for split in SPLITS}
    for split, dialogue in _dialogues(files, labels, schema):
        splits.setdefault(split, []).append(dialogue)
    if not any(splits.values()):
        raise UserError(f"{source}: holds no dialogues")
    return {split: dialogues for split, dialogues in splits.items() if dialogues}


def _fingerprint(splits: Splits) -> str:
    digest = hashlib.sha256()
    for split, dialogues in splits.items():
        # The name of a lone split comes from its file's name.
        digest.update(split.encode() if len(splits) > 1 else b"")
        for dialogue in dialogues:
            digest.update(json.dumps(as_record(dialogue, with_schema=False), sort_keys=True).encode())
    return digest.hexdigest()[:32]


@_collector_paused()
def _load(files: Source | None, source: str, labels: str, schema: Schema | None) -> Corpus:
    splits = _read_splits(files, source, labels, schema)
    dialogues = [dialogue for split in splits.values() for dialogue in split]
    if labels == "state":
        check_whole_states(dialogues, source)
    described = joined_schema(next(iter(splits.values())))
    return Corpus(splits, tracked_slots(dialogues), rules_for(dialogues), _fingerprint(splits), described)


def load_corpus(source: str, *, labels: str = "state", schema: Schema | None = None) -> Corpus:
    """Every split of a source, as it is."""
    return _load(_locate(source), source, labels, schema)


def _training_splits(splits: Splits) -> Splits:
    """A lone split is trained on whatever it is called. Where there is no dev, a seeded tenth serves."""
    if len(splits) == 1:
        splits = {"train": next(iter(splits.values()))}
    if "dev" in splits or "train" not in splits:
        return splits
    train = splits["train"]
    labelled = [index for index, dialogue in enumerate(train) if labelled_turns([dialogue])]
    # Python keeps `random()` the same for a seed across versions, but not `sample` or `shuffle`.
    rng = random.Random(0)
    aside = set(sorted(labelled, key=lambda _: rng.random())[: max(1, len(labelled) // 10)])
    return splits | {
        "train": [dialogue for index, dialogue in enumerate(train) if index not in aside],
        "dev": [train[index] for index in sorted(aside)],
    }


def _for_training(corpus: Corpus, source: str) -> tuple[Splits, dict[str, Any]]:
    """The splits to train on, and what is stored beside them."""
    splits = _training_splits(corpus.splits)
    if "train" not in splits:
        raise UserError(f"{source}: has no train split, only {' and '.join(splits)}")
    if not corpus.slots or not labelled_turns(splits["train"] + splits["dev"]):
        raise UserError(f'{source}: nothing to learn from, since no turn has a "state" that fills a slot')
    for split in ("train", "dev"):
        if not labelled_turns(splits[split]):
            raise UserError(
                f"{source}: no labelled dialogue is left for {split}; train and dev each need one"
            )
    facts = {"slots": corpus.slots, "text": corpus.text, "fingerprint": corpus.fingerprint}
    return splits, facts | {"set_aside": splits["dev"] is not corpus.splits.get("dev")}


def _preparation_key(files: Source | None, labels: str, schema: Schema | None) -> str:
    """Changes with the source's bytes, the options and the code that reads them, so nothing goes stale."""
    digest = hashlib.sha256(f"{files.digest() if files else DEMO} {labels} {schema}".encode())
    for module in sorted(path for pattern in _READING_CODE for path in Path(__file__).parent.glob(pattern)):
        digest.update(module.read_bytes())
    return digest.hexdigest()[:24]


def _training_corpus(
    source: str, labels: str, schema: Schema | None, data_dir: str | None, prepare: bool
) -> Corpus:
    files = _locate(source)

    def make() -> tuple[Splits, dict[str, Any]]:
        return _for_training(_load(files, source, labels, schema), source)

    if files and not files.rereadable:
        raise UserError(f"{source}: training reads its data again to resume, so data.path cannot be a pipe")
    if prepare and has_tensorflow():
        from pin_jax.data.prepared import prepared

        splits, facts = prepared(_preparation_key(files, labels, schema), data_dir, make)
    else:
        splits, facts = make()
    if facts["set_aside"]:
        logger.info(
            "%s has no dev split: a seeded tenth (%d dialogues) is set aside", source, len(splits["dev"])
        )
    return Corpus(
        splits, tuple(facts["slots"]), facts["text"], facts["fingerprint"], joined_schema(splits["train"])
    )


def _parts(source: str) -> list[str]:
    """The corpora of `A,B`. A path that exists is one corpus, whatever its name."""
    source = os.fspath(source)
    parts = [part.strip() for part in source.split(",") if part.strip()]
    return [source] if len(parts) < 2 or os.path.exists(os.path.expanduser(source)) else parts


def _joined(corpora: list[Corpus]) -> Corpus:
    if len(corpora) == 1:
        return corpora[0]
    splits: Splits = {}
    for corpus in corpora:
        for split, dialogues in corpus.splits.items():
            splits.setdefault(split, []).extend(dialogues)
    slots = tuple(sorted({slot for corpus in corpora for slot in corpus.slots}))
    fingerprint = hashlib.sha256(" ".join(corpus.fingerprint for corpus in corpora).encode()).hexdigest()[:32]
    return Corpus(splits, slots, rules_for(splits["train"]), fingerprint, corpora[0].schema)


@_collector_paused()
def training_corpus(
    source: str,
    *,
    labels: str = "state",
    schema: Schema | None = None,
    data_dir: str | None = None,
    prepare: bool = True,
) -> Corpus:
    """A valid corpus with train and dev splits, which `prepare` keeps as a TFDS dataset under `data_dir`."""
    return _joined([_training_corpus(part, labels, schema, data_dir, prepare) for part in _parts(source)])


def _split(splits: Splits, split: str) -> list[Dialogue]:
    if len(splits) == 1:
        return next(iter(splits.values()))
    if split not in splits:
        raise UserError(f"the data has no {split!r} split; set --split to one of {', '.join(splits)}")
    return splits[split]


def evaluation_split(corpus: Corpus, split: str | None, trained_on: str) -> list[Dialogue]:
    """The dialogues to score a model on; `trained_on` is the fingerprint of its training corpus."""
    split = split or "test"
    if split not in (*SPLITS, *corpus.splits):
        raise UserError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if corpus.fingerprint != trained_on:
        return _split(corpus.splits, split)
    splits = _training_splits(corpus.splits)
    if len(corpus.splits) == 1 and split == "test":
        split = "dev"
    if split == "dev" and splits["dev"] is not corpus.splits.get("dev"):
        logger.info(
            "The model was trained on this data: using only the tenth set aside (%d dialogues)",
            len(splits["dev"]),
        )
    return _split(splits, split)


def read_dialogues(
    source: str, split: str | None = None, *, labels: str = "state", schema: Schema | None = None
) -> list[Dialogue]:
    """The dialogues of one split or, by default, all of them. A file that holds one split is used whole."""
    if split is not None:
        return _split(_read_splits(_locate(source), source, labels, schema), split)
    with _collector_paused():
        return list(stream_dialogues(source, labels=labels, schema=schema))


def stream_dialogues(
    source: str, *, labels: str = "state", schema: Schema | None = None
) -> Iterator[Dialogue]:
    """Every dialogue of a source, in its order. JSON Lines are read lazily, and `-` is standard input."""
    return (dialogue for _, dialogue in _dialogues(_locate(source), labels, schema))
