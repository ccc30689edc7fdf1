"""Writes what `transformers` makes of some turns, and saves its own copy of the checkpoint."""

import json
import sys

import numpy as np
import torch
import transformers

name, folder, turns = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
model, tokenizer = (
    transformers.BertModel.from_pretrained(name),
    transformers.BertTokenizer.from_pretrained(name),
)
inputs = tokenizer(*map(list, zip(*turns, strict=True)), padding=True, return_tensors="pt")
with torch.no_grad():
    outputs = model.eval()(**inputs)
real = inputs["attention_mask"].bool()
model.save_pretrained(folder)
tokenizer.save_pretrained(folder)
np.savez(
    f"{folder}/outputs.npz",
    pieces=inputs["input_ids"][real],
    tokens=outputs.last_hidden_state[real],
    pooled=outputs.pooler_output,
)
