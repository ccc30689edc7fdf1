"""BERT-DST (Chao and Lane, 2019)."""
