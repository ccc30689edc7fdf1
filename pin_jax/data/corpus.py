"""Loads a corpus from a file, a folder, an archive or a name, for training, scoring or prediction."""

import contextlib
import functools
import gc
import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.label_checks import (
    LABELS,
    check_none_answers,
    check_slots,
    check_whole_states,
    joined_schema,
    tracked_slots,
)
from pin_jax.data.limits import MAX_SERVICE_SLOTS
from pin_jax.data.readers.layouts import Reading, read_file
from pin_jax.data.readers.schema import schema_in
from pin_jax.data.readers.schema_labels import SchemaLabels
from pin_jax.data.schema import Schema
from pin_jax.data.sources.catalogue import RELEASES
from pin_jax.data.sources.demo import demo_splits
from pin_jax.data.sources.downloads import fetch
from pin_jax.data.sources.files import Source, find_files, listed
from pin_jax.data.sources.split_names import SPLITS
from pin_jax.data.sources.text_input import STDIN, File
from pin_jax.data.splits import Splits, fingerprint_of, is_labelled, named_split, training_splits
from pin_jax.data.text.rules import rules_for
from pin_jax.errors import UserError
from pin_jax.runtime.tensorflow_import import has_tensorflow

__all__ = ["Corpus", "check_slots", "load_corpus", "read_dialogues", "stream_dialogues", "training_corpus"]

DEMO = "demo"
_READING_CODE = (
    *("readers/*.py", "sources/*.py", "text/*.py", "tfds_builder.py"),
    *("corpus.py", "dialogue.py", "label_checks.py", "limits.py", "schema.py", "splits.py"),
)
_MULTIWOZ_TRAINING_DIALOGUES = 8_438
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
        files = find_files(source)
        if files.unread:
            logger.warning("%s: not reading %s, as no part of a split", source, listed(files.unread))
        return files
    if source in RELEASES:
        return find_files(str(fetch(source)))
    raise UserError(
        f"{source}: no such file or folder, nor one of the corpora {', '.join((DEMO, *RELEASES))}"
    )


def _listed_splits(files: Source) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split, file in files.id_lists.items():
        with file.text() as text:
            splits |= {name.removesuffix(".json"): split for line in text.lines() for name in line.split()}
    return splits


def _dialogues(
    files: Source | None, labels: str, schema: Schema | None, corrected: bool = False
) -> Iterator[tuple[str, Dialogue]]:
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

    by_id = _listed_splits(files)
    for split, file in files.files:
        reading = Reading(labels == "changes", named or beside(files.schemas.get(file.name)), corrected)
        for own_split, dialogue in read_file(file, reading):
            yield own_split or by_id.get(dialogue.id.removesuffix(".json"), split), dialogue


@_collector_paused()
def _by_split(dialogues: Iterator[tuple[str, Dialogue]], source: str) -> Splits:
    splits: Splits = {split: [] for split in SPLITS}
    for split, dialogue in dialogues:
        splits.setdefault(split, []).append(dialogue)
    if not any(splits.values()):
        raise UserError(f"{source}: holds no dialogues")
    return {split: dialogues for split, dialogues in splits.items() if dialogues}


@_collector_paused()
def _load(files: Source | None, source: str, labels: str, schema: Schema | None) -> Corpus:
    splits = _by_split(_dialogues(files, labels, schema, corrected=True), source)
    dialogues = [dialogue for split in splits.values() for dialogue in split]
    if labels == "state":
        check_whole_states(dialogues, source)
    if labels != "changes":
        check_none_answers(dialogues, source)
    described = joined_schema(next(iter(splits.values())))
    return Corpus(splits, tracked_slots(dialogues), rules_for(dialogues), fingerprint_of(splits), described)


def load_corpus(source: str, *, labels: str = "state", schema: Schema | None = None) -> Corpus:
    """Every split of a source, with the labels that training would take from it."""
    return _load(_locate(source), source, labels, schema)


def _check_trainable(corpus: Corpus, files: Source | None, source: str) -> None:
    splits = corpus.splits
    if len(splits) > 1 and "train" not in splits:
        raise UserError(f"{source}: has no train split, only {' and '.join(splits)}")
    train = named_split(splits, "train")
    if not any(turn.state for dialogue in train for turn in dialogue.turns) or not corpus.slots:
        raise UserError(f'{source}: nothing to learn from, since no turn has a "state" that fills a slot')
    if len(splits) > 1 and "dev" in splits and not any(map(is_labelled, splits["dev"])):
        raise UserError(f"{source}: no dialogue of the dev split is labelled; label some, or remove it")
    released = sum(dialogue.multiwoz and dialogue.record is None for dialogue in train)
    is_whole = released > _MULTIWOZ_TRAINING_DIALOGUES or (released and files and files.lacks_test_list)
    if is_whole and "test" not in splits:
        raise UserError(
            f"{source}: nothing says which of MultiWOZ's dialogues are for test. Put testListFile and "
            "valListFile beside data.json or, if it holds only training dialogues, rename it to train.json"
        )


def _preparation_key(files: Source | None, labels: str, schema: Schema | None) -> str:
    """Changes with the source's bytes, the options and the code that reads them, so nothing goes stale."""
    digest = hashlib.sha256(f"{files.digest() if files else DEMO} {labels} {schema!a}".encode())
    for module in sorted(path for pattern in _READING_CODE for path in Path(__file__).parent.glob(pattern)):
        digest.update(module.read_bytes())
    return digest.hexdigest()[:24]


def _prepared(source: str, labels: str, schema: Schema | None, data_dir: str | None, store: bool) -> Corpus:
    files = _locate(source)

    def make() -> tuple[Splits, dict[str, Any]]:
        corpus = _load(files, source, labels, schema)
        _check_trainable(corpus, files, source)
        return corpus.splits, {"slots": corpus.slots, "text": corpus.text, "fingerprint": corpus.fingerprint}

    if files and not files.rereadable:
        raise UserError(f"{source}: training reads its data again to resume, so data.path cannot be a pipe")
    if store and has_tensorflow():
        from pin_jax.data.prepared import prepared

        splits, facts = prepared(_preparation_key(files, labels, schema), data_dir, make)
    else:
        splits, facts = make()
    described = joined_schema(named_split(splits, "train"))
    return Corpus(splits, tuple(facts["slots"]), facts["text"], facts["fingerprint"], described)


def _divided(corpus: Corpus, source: str, divide: Callable[[Splits], Splits]) -> Splits:
    splits = divide(corpus.splits)
    given, dev = len(corpus.splits.get("dev", ())) if len(corpus.splits) > 1 else 0, len(splits["dev"])
    if given > dev:
        logger.info("%s: dev leaves out its %d dialogues that are also trained on", source, given - dev)
    elif dev > given:
        logger.info("%s has no dev split: a seeded tenth (%d dialogues) is set aside", source, dev)
    elif not dev:
        logger.info("%s has no dev split, and too few new dialogues to set any aside", source)
    return splits


def _parts(source: str) -> list[str]:
    """The corpora of `A,B`. A path that exists is one corpus, whatever its name."""
    source = os.fspath(source)
    parts = [part.strip() for part in source.split(",") if part.strip()]
    return [source] if len(parts) < 2 or os.path.exists(os.path.expanduser(source)) else parts


@_collector_paused()
def training_corpus(
    source: str,
    *,
    labels: str = "state",
    schema: Schema | None = None,
    data_dir: str | None = None,
    prepare: bool = True,
    divide: Callable[[Splits], Splits] = training_splits,
) -> Corpus:
    """One or more corpora, which `divide` gives a train split and a dev split that may be empty.

    `prepare` keeps each as a TFDS dataset under `data_dir`.
    """
    parts = {part: _prepared(part, labels, schema, data_dir, prepare) for part in _parts(source)}
    splits: Splits = {}
    for part, corpus in parts.items():
        for split, dialogues in _divided(corpus, part, divide).items():
            splits.setdefault(split, []).extend(dialogues)
    first, *others = corpora = list(parts.values())
    if not others:
        return Corpus(splits, first.slots, first.text, first.fingerprint, first.schema)
    slots = tuple(sorted({slot for corpus in corpora for slot in corpus.slots}))
    fingerprint = hashlib.sha256(" ".join(corpus.fingerprint for corpus in corpora).encode()).hexdigest()[:32]
    # One corpus may train on what another has for dev.
    return Corpus(divide(splits), slots, rules_for(splits["train"]), fingerprint, first.schema)


def read_dialogues(
    source: str, split: str | None = None, *, labels: str = "state", schema: Schema | None = None
) -> list[Dialogue]:
    """The dialogues of one split or, by default, all of them. A file that holds one split is used whole."""
    if split is not None:
        return named_split(_by_split(_dialogues(_locate(source), labels, schema), source), split)
    with _collector_paused():
        return list(stream_dialogues(source, labels=labels, schema=schema))


def stream_dialogues(
    source: str, *, labels: str = "state", schema: Schema | None = None
) -> Iterator[Dialogue]:
    """Every dialogue of a source, in its order. JSON is read lazily, and `-` is standard input."""
    return (dialogue for _, dialogue in _dialogues(_locate(source), labels, schema))
