"""The timing harness and the PyTorch baselines."""
