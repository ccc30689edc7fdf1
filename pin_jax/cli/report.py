"""`pin-jax report`."""

import argparse
import logging
from pathlib import Path

from pin_jax.cli import common
from pin_jax.cli.scored_data import labelled_dialogues
from pin_jax.errors import UserError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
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
    output = Path(args.output).expanduser()
    if output.exists() and Path(args.data).exists() and output.samefile(args.data):
        raise UserError(f"{args.output}: that is the data; choose another --output")

    from pin_jax.runtime import startup

    startup.start()

    import jax

    from pin_jax.evaluation.report.analysis import analyse
    from pin_jax.evaluation.report.browser import browsed
    from pin_jax.evaluation.report.page import page
    from pin_jax.evaluation.scores import left_out, score
    from pin_jax.runtime.folders import locate
    from pin_jax.runtime.whole_files import write_text
    from pin_jax.storage.metrics_log import read_metrics
    from pin_jax.storage.stored_model import load_model

    stored = load_model(args.model)
    model, params, rules = stored.model, jax.device_put(stored.params), args.rules
    dialogues = [d for d in labelled_dialogues(stored, args.data, args.split) if not left_out(d, rules)]
    states = common.predictor(stored).predict(stored.params, dialogues)
    pairs = list(zip(dialogues, states, strict=True))
    html = page(
        f"{Path(args.model).name if args.model else 'The bundled model'} on {Path(args.data).name}",
        score(dialogues, states, rules, model.slots),
        analyse(pairs, rules, model.values),
        model,
        read_metrics(locate(args.model)) if args.model else [],
        [browsed(*pair, model.stream(params), model.slots, rules) for pair in pairs[: args.dialogues]],
        len(dialogues),
    )
    write_text([html], output)
    logger.info("Wrote %s", args.output)
