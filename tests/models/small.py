"""Small things that several tests build."""

import jax

from pin_jax.training.mesh import make_mesh


def mesh_of(devices):
    return make_mesh(jax.devices()[:devices])
