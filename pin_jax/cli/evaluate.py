"""`pin-jax evaluate`."""

import argparse

from pin_jax.cli import common
from pin_jax.cli.scored_data import labelled_dialogues


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_schema_flag(parser)
    common.add_data_flags(parser)
    common.add_score_flags(parser)


def run(args: argparse.Namespace) -> None:
    from pin_jax.runtime import hosts, startup

    startup.start(join=True)

    from pin_jax.evaluation.scores import score

    stored, schema = common.model_and_schema(args.model, args.schema)
    dialogues = labelled_dialogues(stored, args.data, args.split, schema)
    states = common.predictor(stored).predict(stored.params, dialogues)
    scores = score(dialogues, states, args.rules, domain=args.domain)
    if hosts.is_first():
        common.print_scores(scores, args)
