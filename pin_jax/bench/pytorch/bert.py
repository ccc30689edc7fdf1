"""BERT-DST on `transformers`, with batches sorted by length and the faster of its two attentions."""

import timeit
from typing import NamedTuple

import numpy as np
import torch
import transformers
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from pin_jax.bench.pytorch.trials import configure, trial_of
from pin_jax.bench.work import BertTurns, Trial

_SPAN, _CLASSES = 2, 4


class Batch(NamedTuple):
    tokens: torch.Tensor
    """[turn, token, piece or segment], with -1 for padding."""
    labels: torch.Tensor


class BertDst(torch.nn.Module):
    def __init__(self, work: BertTurns) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(**work.shape))
        hidden, slots = work.shape["hidden_size"], work.labels.shape[1]
        self.dropout = torch.nn.Dropout(0.3)
        self.classes = torch.nn.Linear(hidden, slots * _CLASSES)
        self.bounds = torch.nn.Linear(hidden, slots * 2)

    def forward(self, batch: Batch) -> torch.Tensor:
        (pieces, segments), real = batch.tokens.clamp(min=0).unbind(-1), batch.tokens[..., 0] >= 0
        outputs = self.bert(input_ids=pieces, token_type_ids=segments, attention_mask=real)
        classes = self.classes(self.dropout(outputs.pooler_output)).view(-1, _CLASSES)
        bounds = self.bounds(self.dropout(outputs.last_hidden_state)).masked_fill(~real[..., None], -1e4)
        is_span = batch.labels[..., :1] == _SPAN
        spans = torch.where(is_span, batch.labels[..., 1:], -1).flatten(1)
        span_loss = cross_entropy(bounds, spans, ignore_index=-1, reduction="sum") / is_span.sum().clamp(
            min=1
        )
        return 0.8 * cross_entropy(classes, batch.labels[..., 0].flatten(), ignore_index=-1) + 0.1 * span_loss


def train(work: BertTurns, size: int, precision: str) -> Trial:
    configure(training=True)
    network = BertDst(work).to(work.device).train()
    optimizer = torch.optim.AdamW(network.parameters(), 2e-5, fused=True)

    def batch_of(members: np.ndarray) -> Batch:
        tokens = pad_sequence([torch.from_numpy(work.tokens[member]) for member in members], True, -1)
        return Batch(
            *(x.to(work.device, torch.long) for x in (tokens, torch.from_numpy(work.labels[members])))
        )

    by_length = np.argsort(list(map(len, work.tokens)), kind="stable")
    batches = list(map(batch_of, np.array_split(by_length, -(-len(by_length) // size))))

    def backward(batch: Batch) -> int:
        optimizer.zero_grad()
        with torch.autocast(work.device, torch.bfloat16, enabled=precision == "bfloat16"):
            loss = network(batch)
        loss.backward()
        return len(batch.labels)

    def seconds(attention: str) -> float:
        network.bert.set_attn_implementation(attention)
        trial = trial_of(work.device, lambda: backward(batches[len(batches) // 2]), precision)
        return min(timeit.repeat(trial.warm_up, number=1, repeat=2))

    def run() -> int:
        for batch in batches:
            backward(batch)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimizer.step()
        return len(by_length)

    # On some CPUs the fused attention is several times slower in bfloat16 than a plain softmax.
    attention = min(("sdpa", "eager"), key=seconds)
    network.bert.set_attn_implementation(attention)
    trial = trial_of(work.device, run, precision)
    return trial._replace(
        version=f"{trial.version}, transformers {transformers.__version__} with {attention} attention"
    )
