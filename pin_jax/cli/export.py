"""`pin-jax export`."""

import argparse
import logging

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, metavar="FOLDER", help="a work folder or an exported folder"
    )
    parser.add_argument("--output", required=True, metavar="FOLDER", help="a new folder or an earlier export")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--half", action="store_true", help="store the weights as float16, at half the size")
    sizes.add_argument(
        "--int8", action="store_true", help="store the large matrices as int8, at about a quarter of the size"
    )


def run(args: argparse.Namespace) -> None:
    import jax

    # Nothing is computed, and the accelerator may be busy with the run that is being exported.
    jax.config.update("jax_platforms", "cpu")

    from pin_jax.storage.stored_model import export_model, load_model

    export_model(load_model(args.model), args.output, half=args.half, int8=args.int8)
    logger.info("Exported to %s", args.output)
