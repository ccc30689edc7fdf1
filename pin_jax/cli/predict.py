"""`pin-jax predict`."""

import argparse
import codecs

from pin_jax.cli import common
from pin_jax.cli.inputs import check_output, is_same_file
from pin_jax.data.corpus import read_dialogues, stream_dialogues
from pin_jax.data.dialogue import filled
from pin_jax.data.sources.json_input import STDIN, File
from pin_jax.errors import UserError
from pin_jax.evaluation.outside_formats import Predictions
from pin_jax.evaluation.prediction_files import FORMATS, write_predictions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_schema_flag(parser)
    parser.add_argument("file", metavar="FILE", help="dialogues in any layout; - reads standard input")
    parser.add_argument("--split", help="only this split of a corpus (default: every dialogue)")
    parser.add_argument("--format", choices=FORMATS, default="jsonl", help="default: jsonl")
    parser.add_argument(
        "--output", metavar="FILE", help="compressed if it ends in .gz (default: standard output)"
    )


def _adds_to_its_input(args: argparse.Namespace) -> bool:
    """Whether the output is the input, as JSON Lines both, so that it may only gain predictions."""
    if args.file == STDIN or args.format != "jsonl" or not is_same_file(args.output, args.file):
        return False
    with File.at(args.file).unzipped() as stream:
        return stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def _losing_nothing(predictions: Predictions, output: str) -> Predictions:
    """Stop before the input is replaced, unless all that it holds will be written back."""
    for dialogue, states in predictions:
        if dialogue.record is None:
            raise UserError(
                f"{output}: that is the data, whose layout would be lost; choose another --output"
            )
        for entry, state in zip(dialogue.record["turns"], map(filled, states), strict=False):
            # A turn without a label may have been corrected by editing its prediction.
            if "state" not in entry and entry.get("predicted", state) != state:
                raise UserError(
                    f"{output}: holds other predictions, which may be corrections; choose another --output"
                )
        yield dialogue, states


def run(args: argparse.Namespace) -> None:
    from pin_jax.runtime import startup

    startup.start()

    to_file = args.output not in (None, STDIN)
    in_place = to_file and _adds_to_its_input(args)
    if to_file:
        check_output(args, None if in_place else args.file)
    stored, schema = common.model_and_schema(args.model, args.schema)
    labels = stored.config.data.labels
    dialogues = (
        read_dialogues(args.file, args.split, labels=labels, schema=schema)
        if args.split and not in_place
        else stream_dialogues(args.file, labels=labels, schema=schema)
    )
    predictions: Predictions = common.predictor(stored).stream(stored.params, dialogues)
    if in_place:
        predictions = _losing_nothing(predictions, args.output)
    write_predictions(predictions, args.output, args.format, stored.model.slots)
