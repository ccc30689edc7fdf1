"""Parameters that start as those of the authors' PyTorch code do."""

import flax.linen as nn
import jax
from jaxtyping import Array

from pin_jax.models.pin.cells import Cell, Linear, Recurrent

embedding_init = nn.initializers.normal(0.1)


def uniform_param(module: nn.Module, name: str, shape: tuple[int, ...], inputs: int) -> Array:
    bound = inputs**-0.5
    return module.param(name, lambda key: jax.random.uniform(key, shape, minval=-bound, maxval=bound))


def recurrent_params(
    module: nn.Module, name: str, cell: Cell, hidden: int, speakers: int = 1, directions: int = 1
) -> Recurrent:
    def linear(part: str) -> Linear:
        shape = (speakers, directions, cell.gates * hidden)
        return Linear(
            uniform_param(module, f"{name}_{part}_weight", (*shape, hidden), hidden),
            uniform_param(module, f"{name}_{part}_bias", shape, hidden),
        )

    return Recurrent(linear("input"), linear("recurrent"))
