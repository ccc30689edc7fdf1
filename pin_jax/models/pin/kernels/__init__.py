"""The few operations under PIN's equations, each with a plain and a packed implementation."""
