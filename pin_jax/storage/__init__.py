"""What is kept on a disk or in a bucket: a model's metadata, checkpoints, exports and work folders."""
