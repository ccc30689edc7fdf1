"""The weights, which both baselines share. Names are those of `bench/weights.py`."""

import torch
from torch import Tensor, nn

from pin_jax.bench.weights import random_weights
from pin_jax.bench.work import Recipe, Turns
from pin_jax.models.pin.vocabulary import UNK, UNK_NUMBER


class Layer(nn.Module):
    def __init__(self, hidden: int, words: int = 0) -> None:
        super().__init__()
        self.gru = nn.GRU(hidden, hidden, batch_first=True, bidirectional=True)
        if words:
            self.embedding = nn.Embedding(words, hidden)


class DecoderWeights(nn.Module):
    def __init__(self, hidden: int, slots: tuple[str, ...], parts: int) -> None:
        super().__init__()
        self.gru = nn.GRU(hidden, hidden)
        self.Slot_emb = nn.Embedding(parts, hidden)
        self.slot_att = nn.ParameterDict({slot: nn.Parameter(torch.empty(1, hidden)) for slot in slots})
        self.W_ratio = nn.Linear(4 * hidden, 1)
        self.W_copy = nn.Linear(3 * hidden, 1)
        self.W_gate = nn.Linear(2 * hidden, 3)


class Network(nn.Module):
    """The weights that every side starts from, and what a recipe does to the inputs."""

    membership: Tensor
    numbers: Tensor

    def __init__(self, work: Turns, recipe: Recipe) -> None:
        super().__init__()
        weights, hidden = random_weights(work.words, work.hidden, work.slots, work.slot_parts), work.hidden
        parts = len(weights["decoder.Slot_emb.weight"])
        self.slots, self.recipe = work.slots, recipe
        self.sys_encoder, self.user_encoder = Layer(hidden, work.words), Layer(hidden, work.words)
        self.Irnn_user, self.Irnn_sys = Layer(hidden), Layer(hidden)
        self.decoder = DecoderWeights(hidden, work.slots, parts)
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        if recipe.model["shared_embeddings"]:
            self.user_encoder.embedding = self.sys_encoder.embedding
        membership = [torch.tensor(rows).bincount(minlength=parts) for rows in work.slot_parts]
        self.register_buffer("membership", torch.stack(membership).float(), persistent=False)
        self.register_buffer("numbers", torch.tensor(recipe.numbers), persistent=False)
        self.to(work.device)

    @property
    def table(self) -> nn.Embedding:
        """The decoder's embeddings."""
        return self.sys_encoder.embedding

    def dropout(self, x: Tensor) -> Tensor:
        return nn.functional.dropout(x, self.recipe.model["dropout"], self.training)

    def slot_inputs(self) -> Tensor:
        return self.dropout(self.membership @ self.decoder.Slot_emb.weight)

    def as_read(self, words: Tensor) -> Tensor:
        """The encoder's ids. Of an unknown or dropped word it learns only whether that is a number."""
        unknown = words >= len(self.numbers)
        is_number = torch.where(unknown, words % 2 == 1, self.numbers[words * ~unknown])
        if self.training:
            unknown |= torch.rand(words.shape, device=words.device) < self.recipe.model["word_dropout"]
        return torch.where(unknown, torch.where(is_number, UNK_NUMBER, UNK), words)

    def as_fed(self, words: Tensor) -> Tensor:
        """The generator's ids."""
        return torch.where(words < len(self.numbers), words, UNK)
