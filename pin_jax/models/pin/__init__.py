"""PIN, the Parallel Interactive Networks of Chen et al. (2020)."""
