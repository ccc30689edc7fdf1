"""The bar that shows turns per second and the time left."""

import sys

from tqdm import tqdm

from pin_jax.runtime import hosts


def progress_bar(done: int, total: int) -> tqdm:
    """Counts labelled turns. Where the output goes to a file, it is redrawn twice a minute."""
    terminal = sys.stderr.isatty()
    return tqdm(
        initial=done,
        total=total,
        unit=" turns",
        bar_format="{percentage:3.0f}%|{bar}| {rate_noinv_fmt}, {remaining} left{postfix}",
        mininterval=0.2 if terminal else 30,
        maxinterval=60,
        delay=0 if terminal else 30,
        smoothing=0.05,
        dynamic_ncols=True,
        leave=False,
        disable=not hosts.is_first(),
    )
