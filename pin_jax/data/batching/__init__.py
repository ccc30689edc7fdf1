"""Which examples make a batch, and how they reach the devices."""
