"""The flags and first steps that several commands share."""

import argparse
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pin_jax.evaluation.predictor import Predictor
    from pin_jax.evaluation.scores import Scores
    from pin_jax.storage.stored_model import StoredModel


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="FOLDER",
        help="a work folder (its best checkpoint) or an exported folder (default: the bundled model)",
    )


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    """`--config`, whose `--config.KEY=VALUE` flags arrive as `args.overrides`."""
    parser.add_argument(
        "--config",
        required=True,
        metavar="PRESET",
        help="a preset, such as pin, or a Python file; change a setting with --config.KEY=VALUE",
    )
    parser.set_defaults(overrides=[])


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, metavar="PATH", help="a file, folder, archive or corpus name"
    )
    parser.add_argument("--split", help="train, dev or test (default: test)")


def add_rules_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rules", choices=("exact", "trade"), default="exact", help="default: exact")


def add_score_flags(parser: argparse.ArgumentParser) -> None:
    add_rules_flag(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def print_scores(scores: "Scores", args: argparse.Namespace) -> None:
    print(json.dumps(scores.as_dict()) if args.json else scores)


def predictor(stored: "StoredModel") -> "Predictor":
    """One that uses every device."""
    from pin_jax.evaluation.predictor import Predictor
    from pin_jax.runtime.mesh import make_mesh

    return Predictor(stored.model, make_mesh())
