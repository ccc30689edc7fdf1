"""The one TFDS dataset, which stores any corpus as it was read: in order, and as text."""

import contextlib
import io
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.readers.own import as_record, from_record
from pin_jax.data.schema import schema_of, schema_records
from pin_jax.runtime.tensorflow_import import import_tensorflow

tf = import_tensorflow()


class PinJaxDialogues(tfds.core.GeneratorBasedBuilder):
    """Dialogues with their states, each as one line of the project's JSON Lines format."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, splits: dict[str, list[Dialogue]], facts: dict[str, Any], data_dir: Path) -> None:
        # Thousands of dialogues share a few schemas, so each is stored once, and has a number.
        schemas = {id(d.schema): d.schema for split in splits.values() for d in split if d.schema}
        self._schema_numbers = {identity: number for number, identity in enumerate(schemas)}
        self._splits, self._facts = splits, facts | {"schemas": list(map(schema_records, schemas.values()))}
        super().__init__(data_dir=data_dir)

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict({"dialogue": tfds.features.Text()}),
            metadata=tfds.core.MetadataDict(self._facts),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {split: self._generate_examples(dialogues) for split, dialogues in self._splits.items()}

    def _generate_examples(self, dialogues: list[Dialogue]) -> Iterator[tuple[int, dict[str, str]]]:
        for index, dialogue in enumerate(dialogues):
            record = as_record(dialogue, with_schema=False)
            if dialogue.schema:
                record["schema"] = self._schema_numbers[id(dialogue.schema)]
            if dialogue.record is not None:
                record["own"] = True
            yield index, {"dialogue": json.dumps(record, separators=(",", ":"))}


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """TFDS prints, logs and draws progress bars for work that takes a moment."""
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def build(splits: dict[str, list[Dialogue]], facts: dict[str, Any], scratch: Path) -> Path:
    """Prepare the dataset under a local folder, and give the folder that holds its files."""
    with _quiet():
        builder = PinJaxDialogues(splits, facts, scratch)
        # Otherwise TFDS looks for the dataset in Google's bucket.
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    return Path(builder.data_dir)


def read(folder: epath.Path) -> tuple[dict[str, list[Dialogue]], dict[str, Any]]:
    """The splits and facts that `build` was given."""
    # For one pass in order over small records, threads and their tuning double the time.
    options = tf.data.Options()
    options.autotune.enabled = False
    in_order = tfds.ReadConfig(
        options=options,
        try_autocache=False,
        skip_prefetch=True,
        interleave_cycle_length=1,
        num_parallel_calls_for_interleave_files=1,
        num_parallel_calls_for_decode=None,
    )
    with _quiet():
        builder = tfds.builder_from_directory(folder)
        facts = dict(builder.info.metadata)
        schemas = dict(enumerate(map(schema_of, facts.pop("schemas"))))
        splits = {}
        for split in builder.info.splits:
            batches = builder.as_dataset(split, read_config=in_order).batch(1024).as_numpy_iterator()
            records = (json.loads(line) for batch in batches for line in batch["dialogue"])
            splits[split] = [from_record(record, schemas.get(record.get("schema"))) for record in records]
    return splits, facts
