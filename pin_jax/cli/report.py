"""`pin-jax report`."""

import argparse
import logging
from pathlib import Path

from pin_jax.cli import common
from pin_jax.cli.inputs import check_output
from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.errors import UserError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_schema_flag(parser)
    common.add_data_flags(parser)
    common.add_rules_flag(parser)
    parser.add_argument("--output", required=True, metavar="FILE", help="the HTML page")
    parser.add_argument(
        "--dialogues",
        type=int,
        default=50,
        metavar="N",
        help="how many can be browsed (default: the first 50)",
    )


def run(args: argparse.Namespace) -> None:
    if args.dialogues < 0:
        raise UserError("--dialogues must be 0 or more")

    from pin_jax.runtime import startup

    startup.start()

    import jax

    from pin_jax.evaluation.report.analysis import analyse
    from pin_jax.evaluation.report.browser import browsed
    from pin_jax.evaluation.report.page import page
    from pin_jax.evaluation.scores import left_out, score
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
    pairs = list(zip(dialogues, states, strict=True))
    html = page(
        f"{Path(args.model).name if args.model else 'The bundled model'} on {Path(args.data).name}",
        score(dialogues, states, rules, model.slots),
        analyse(pairs, rules, model.values),
        model,
        read_metrics(model_folder(args.model)),
        [browsed(*pair, model.stream(params), model.slots, rules) for pair in pairs[: args.dialogues]],
        len(dialogues),
    )
    write_text([html], Path(args.output).expanduser())
    logger.info("Wrote %s", args.output)
