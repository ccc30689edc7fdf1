"""Loads a trained model from a work folder or an exported folder, and writes the latter."""

import copy
import os
from pathlib import Path
from typing import NamedTuple

import jax
from etils import epath
from ml_collections import ConfigDict

from pin_jax.errors import UserError
from pin_jax.models import restore_model
from pin_jax.models.interface import Model, Params
from pin_jax.runtime.folders import locate, reported, write_whole
from pin_jax.storage import named_arrays, staging, weights_file
from pin_jax.storage.metadata import (
    ASSETS_FILE,
    CONFIG_FILE,
    TRAINED_ON_FILE,
    WEIGHTS_FILE,
    ModelMetadata,
    is_model_folder,
)

BUNDLED = Path(__file__).parents[1] / "bundled"
"""Has a folder for each bundled model, which `bundled:NAME` names."""
DEFAULT = "bundled:schema_dst"
_PATH_KEYS = ("data.schema", "data.dir", "train.init_from", "train.word_vectors", "train.char_ngrams")


class StoredModel(NamedTuple):
    model: Model
    params: Params
    """NumPy arrays."""
    config: ConfigDict
    fingerprint: str
    """That of the training corpus."""
    trained_on: frozenset[str] = frozenset()
    """A digest of each training dialogue."""


def _weights(folder: epath.Path) -> named_arrays.Arrays:
    if (file := staging.current(folder, WEIGHTS_FILE)).exists():
        return weights_file.decode(file.read_bytes())
    # Orbax takes a second to import, and an exported model does not need it.
    from pin_jax.storage.checkpoints import best_weights

    return best_weights(folder)


def model_folder(path: str | os.PathLike[str] | None) -> epath.Path:
    """The folder that a path, a bundled model's name or, for the default model, `None` stands for."""
    source = os.fspath(DEFAULT if path is None else path)
    if not source.startswith("bundled:"):
        return locate(source)
    names = sorted(f"bundled:{folder.name}" for folder in BUNDLED.glob("*"))
    if source not in names:
        raise UserError(f"{source}: no such bundled model; there are {' and '.join(names) or 'none'}")
    return locate(BUNDLED / source.removeprefix("bundled:"))


def load_model(path: str | os.PathLike[str] | None = None) -> StoredModel:
    """A work folder's best checkpoint, an exported model or, by default, the bundled one."""
    folder = model_folder(path)
    metadata = ModelMetadata.read(folder)
    if metadata is None:
        cause = (
            f"not a model's folder, since it has no {CONFIG_FILE}" if folder.exists() else "no such folder"
        )
        raise UserError(f"{path or folder}: {cause}")
    with reported(f"the model in {folder} is damaged"):
        model = restore_model(metadata.config.model, metadata.assets)
        shapes = jax.eval_shape(lambda: model.init(jax.random.key(0)))
        params = named_arrays.unflatten(_weights(folder), shapes)
    return StoredModel(model, params, metadata.config, metadata.fingerprint, metadata.trained_on)


def _without_folders(config: ConfigDict) -> ConfigDict:
    """An export is for sharing, so it names the files that it was made from but not where they were."""
    config = copy.deepcopy(config)
    config.update_from_flattened_dict({key: Path(config[key]).name for key in _PATH_KEYS if config[key]})
    # The data may be several corpora, with commas between them.
    corpora = [config.data.path] if os.path.exists(config.data.path) else config.data.path.split(",")
    config.data.path = ",".join(Path(corpus).name for corpus in corpora)
    # An encoder's name on Hugging Face has one slash at most, and is no folder here.
    encoder = config.model.get("encoder", "")
    if encoder and (len(Path(encoder).parts) > 2 or Path(encoder).expanduser().is_dir()):
        config.model.encoder = Path(encoder).name
    return config


def _check_replaceable(folder: epath.Path) -> None:
    """Refuse a folder in which an export would overwrite anything but an earlier export."""
    names = (CONFIG_FILE, WEIGHTS_FILE, ASSETS_FILE, TRAINED_ON_FILE)
    present = [name for name in names if staging.current(folder, name).exists()]
    if present and not (WEIGHTS_FILE in present and is_model_folder(folder)):
        raise UserError(
            f"{folder}: holds something other than an exported model, and its {present[0]} would be "
            "overwritten; choose another --output"
        )


def export_model(
    stored: StoredModel, output: str | os.PathLike[str], *, half: bool = False, int8: bool = False
) -> None:
    """Write the model without its optimiser, into a folder that holds no model or an earlier export.

    `half` stores the weights as float16. `int8` stores the large matrices as int8, and the rest as float16.
    """
    weights = weights_file.encode(named_arrays.flatten(stored.params), half=half, int8=int8)
    metadata = ModelMetadata(
        _without_folders(stored.config), stored.model.assets(), stored.fingerprint, stored.trained_on
    )
    folder = locate(output)
    with reported(f"cannot write to {output}"):
        _check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with staging.replacing(folder) as staged:
            write_whole(staged / WEIGHTS_FILE, weights)
            metadata.write(staged)
