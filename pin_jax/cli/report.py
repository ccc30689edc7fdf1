"""`pin-jax report`."""

import argparse
import logging
from pathlib import Path

from pin_jax.cli import common
from pin_jax.cli.inputs import check_output
from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.errors import UserError
from pin_jax.evaluation.rules import left_out

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_schema_flag(parser)
    common.add_data_flags(parser)
    common.add_rules_flag(parser)
    parser.add_argument("--output", required=True, metavar="FILE", help="the HTML page")
    parser.add_argument(
        "--dialogues", type=int, default=1000, metavar="N", help="how many can be browsed (default: 1000)"
    )
    parser.add_argument(
        "--detailed",
        type=int,
        default=100,
        metavar="N",
        help="how many of those show confidence and attention (default: 100)",
    )


def run(args: argparse.Namespace) -> None:
    for flag in ("dialogues", "detailed"):
        if getattr(args, flag) < 0:
            raise UserError(f"--{flag} must be 0 or more")

    from pin_jax.runtime import startup

    startup.start()

    import jax
    from tqdm import tqdm

    from pin_jax.evaluation.report.analysis import analyse, examples, findings
    from pin_jax.evaluation.report.browser import add_details, browsed
    from pin_jax.evaluation.report.page import page
    from pin_jax.evaluation.scores import score
    from pin_jax.runtime.whole_files import write_text
    from pin_jax.storage.metrics_log import read_metrics
    from pin_jax.storage.stored_model import model_folder

    check_output(args, args.data)
    stored, schema = common.model_and_schema(args.model, args.schema)
    model, params, rules = stored.model, jax.device_put(stored.params), args.rules
    dialogues = [
        d for d in labelled_dialogues(stored, args.data, args.split, schema) if not left_out(d, rules)
    ]
    states = common.predictor(stored).predict(stored.params, dialogues)
    scores = score(dialogues, states, rules)
    found = [findings(*pair, rules, model.values) for pair in zip(dialogues, states, strict=True)]
    held = examples(found, args.dialogues)
    shown = [browsed(dialogues[index], states[index], found[index]) for index in held]
    detailed = examples([found[index] for index in held], args.detailed)
    for place in tqdm(detailed, unit=" dialogues", leave=False, disable=None):
        add_details(shown[place], dialogues[held[place]], model, params)
    html = page(
        f"{Path(args.model).name if args.model else 'The bundled model'} on {Path(args.data).name}",
        scores,
        analyse(found),
        model.evidence,
        read_metrics(model_folder(args.model)),
        shown,
        len(dialogues),
    )
    write_text([html], Path(args.output).expanduser())
    logger.info("Wrote %s", args.output)
