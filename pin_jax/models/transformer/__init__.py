"""A pretrained transformer encoder, its tokenizer and the loader of its checkpoint."""
