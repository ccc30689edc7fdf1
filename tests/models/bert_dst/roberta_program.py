"""Saves tiny RoBERTa and XLM-R encoders with the published tokenizers, and what they make of a text."""

import sys

import numpy as np
import torch
import transformers

folder, text, *kinds = sys.argv[1:]
for kind in kinds:
    name = f"FacebookAI/{kind}-base"
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.from_pretrained(name, initializer_range=0.3, **sizes)
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    pieces = tokenizer(f" {text}", return_tensors="pt")["input_ids"]
    with torch.no_grad():
        tokens = model.roberta(pieces).last_hidden_state
    model.save_pretrained(f"{folder}/{kind}")
    tokenizer.save_pretrained(f"{folder}/{kind}")
    np.savez(f"{folder}/{kind}/outputs.npz", pieces=pieces, tokens=tokens)
