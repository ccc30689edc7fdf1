"""One module for each command, as `pin_jax.cli` lists them."""
