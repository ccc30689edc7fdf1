"""A fast dialogue state tracker in JAX and Flax."""
