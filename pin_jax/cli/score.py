"""`pin-jax score`."""

import argparse

from pin_jax.cli.common import add_score_flags, print_scores
from pin_jax.evaluation.scores import score_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="predictions as jsonl or trade; - reads standard input")
    add_score_flags(parser)


def run(args: argparse.Namespace) -> None:
    print_scores(score_file(args.file, args.rules), args)
