"""`pin-jax score`."""

import argparse

from pin_jax.cli.common import add_score_flags, print_scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="predictions as jsonl or trade; - reads standard input")
    add_score_flags(parser)


def run(args: argparse.Namespace) -> None:
    from pin_jax.evaluation.scores import score_file

    print_scores(score_file(args.file, args.rules, domain=args.domain), args)
