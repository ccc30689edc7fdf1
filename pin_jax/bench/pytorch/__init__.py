"""The PyTorch baselines, written for this benchmark. They run in processes of their own."""
