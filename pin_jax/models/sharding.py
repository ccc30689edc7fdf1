"""Puts blocks on a mesh, one to a device."""

import jax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from pin_jax.models.interface import Block


def own_shards(mesh: Mesh) -> list[int]:
    """The places in the mesh of this host's devices."""
    return [i for i, device in enumerate(mesh.devices.flat) if device.process_index == jax.process_index()]


def shard(blocks: Block, mesh: Mesh) -> Block:
    """Global arrays, from arrays that have a row for each of `own_shards`."""
    return jax.make_array_from_process_local_data(NamedSharding(mesh, P(*mesh.axis_names)), blocks)
