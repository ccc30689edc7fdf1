"""The flags and first steps that several commands share."""

import argparse
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pin_jax.data.schema import Schema
    from pin_jax.evaluation.predictor import Predictor
    from pin_jax.evaluation.scores import Scores
    from pin_jax.storage.stored_model import StoredModel


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="a work folder (its best checkpoint), an exported folder, or bundled:NAME, such as bundled:pin "
        "(default: bundled:schema_dst)",
    )


def add_schema_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--schema",
        metavar="FILE",
        help="the slots to track (default: the data's schema.json, or the model's)",
    )


def model_and_schema(model: str | None, schema_file: str | None) -> "tuple[StoredModel, Schema | None]":
    """What `--model` and `--schema` name. The model tracks that schema's slots."""
    from pin_jax.data.readers.schema import read_schema
    from pin_jax.storage.stored_model import load_model

    if schema_file is None:
        return load_model(model), None
    schema, stored = read_schema(schema_file), load_model(model)
    return stored._replace(model=stored.model.with_schema(schema)), schema


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    """`--config`, whose `--config.KEY=VALUE` flags arrive as `args.overrides`."""
    from pin_jax.config import presets

    parser.add_argument(
        "--config",
        required=True,
        metavar="PRESET",
        help=f"a preset ({', '.join(presets())}) or a Python file, with an optional :CORPUS; "
        "change a setting with --config.KEY=VALUE",
    )
    parser.set_defaults(overrides=[])


def add_data_flags(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--data", required=required, metavar="PATH", help="a file, folder, archive or corpus name"
    )
    parser.add_argument("--split", help="train, dev or test (default: test)")


def add_rules_flag(parser: argparse.ArgumentParser) -> None:
    from pin_jax.evaluation.rules import RULES

    parser.add_argument("--rules", choices=RULES, default="exact", help="default: exact")


def add_score_flags(parser: argparse.ArgumentParser) -> None:
    add_rules_flag(parser)
    parser.add_argument("--domain", help="score only this domain's slots, on the dialogues that involve it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def print_scores(scores: "Scores", args: argparse.Namespace) -> None:
    print(json.dumps(scores.as_dict()) if args.json else scores)


def predictor(stored: "StoredModel") -> "Predictor":
    """One that uses every device."""
    from pin_jax.evaluation.predictor import Predictor
    from pin_jax.runtime.mesh import make_mesh

    return Predictor(stored.model, make_mesh())
