"""Files to dialogues, and dialogues to batches. Nothing here knows a model."""
