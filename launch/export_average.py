"""Exports the mean of a run's best and latest weights in int8, as the bundled schema_dst model is.

python launch/export_average.py WORKDIR OUTPUT
"""

import sys

import jax

from pin_jax.runtime.folders import locate
from pin_jax.storage import checkpoints, named_arrays
from pin_jax.storage.stored_model import export_model, load_model


def main(workdir: str, output: str) -> None:
    best, folder = load_model(workdir), locate(workdir)
    latest = checkpoints.restore(folder, checkpoints.latest_progress(folder).step, "params")
    mean = jax.tree.map(lambda a, b: (a + b) / 2, best.params, named_arrays.unflatten(latest, best.params))
    export_model(best._replace(params=mean), output, int8=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
