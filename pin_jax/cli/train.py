"""`pin-jax train`."""

import argparse

from pin_jax.cli.common import add_config_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument(
        "--workdir", required=True, metavar="FOLDER", help="local or gs://; its run is resumed"
    )


def run(args: argparse.Namespace) -> int:
    from pin_jax.config import batch_for_devices, load_config

    config = load_config(args.config, args.overrides)

    from pin_jax.runtime import startup

    startup.start(batch_for_devices(config), join=True)

    from pin_jax.training.run import train

    return train(config, args.workdir)
