"""`pin-jax predict`."""

import argparse

from pin_jax.cli import common
from pin_jax.data.corpus import read_dialogues, stream_dialogues
from pin_jax.evaluation.prediction_files import FORMATS, write_predictions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    parser.add_argument("file", metavar="FILE", help="dialogues in any layout; - reads standard input")
    parser.add_argument("--split", help="only this split of a corpus (default: every dialogue)")
    parser.add_argument("--format", choices=FORMATS, default="jsonl", help="default: jsonl")
    parser.add_argument("--output", metavar="FILE", help="default: standard output")


def run(args: argparse.Namespace) -> None:
    from pin_jax.runtime import startup

    startup.start()

    from pin_jax.storage.stored_model import load_model

    stored = load_model(args.model)
    labels = stored.config.data.labels
    dialogues = (
        read_dialogues(args.file, args.split, labels=labels)
        if args.split
        else stream_dialogues(args.file, labels=labels)
    )
    predictions = common.predictor(stored).stream(stored.params, dialogues)
    write_predictions(predictions, args.output, args.format, stored.model.slots)
