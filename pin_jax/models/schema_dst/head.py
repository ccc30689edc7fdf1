"""The slot layers. A cell, one slot at one turn, reads the words so far and picks an operation."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from pin_jax.data.schema import TYPES
from pin_jax.models.dropout import dropout
from pin_jax.models.interface import Block
from pin_jax.models.matmul import matmul
from pin_jax.models.schema_dst.reader import Memory
from pin_jax.models.transformer.encoder import NEVER, attended

OPERATIONS = 6
KEEP, CLEAR, ANY, SPAN, LISTED, COPY = range(OPERATIONS)
"""A turn keeps a slot, empties it, or sets it to `dontcare`, a span, a listed value or another slot's."""
CLOSED = len(TYPES)
"""The sort of a slot that lists its values. The sort of any other is the index of its type."""
HEADS = 4
_POINTERS = 3
"""A span's start, its end, and the evidence for a listed value."""
_POINTER_SIZE = 64


def unit(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-9)


class Dense(nn.Module):
    outputs: int
    dtype: str
    scale: float = 1.0

    @nn.compact
    def __call__(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        inputs = x.shape[-1]
        weight = self.param(
            "matrix", nn.initializers.normal(self.scale * inputs**-0.5), (self.outputs, inputs)
        )
        y = matmul("ti,oi->to", x.reshape(-1, inputs), weight, self.dtype)
        return y.reshape(*x.shape[:-1], -1) + self.param("bias", nn.initializers.zeros, (self.outputs,))


def _by_head(x: Float[Array, "rows places width"], heads: int) -> Float[Array, "rows heads places size"]:
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def _joined(x: Float[Array, "rows heads places size"]) -> Float[Array, "rows places width"]:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


class Relations(NamedTuple):
    """How each cell stands to each token. None of it depends on which slots training has seen."""

    turn: Float[Array, "rows 2 turns tokens"]
    """Whether the token is of that turn, and the logarithm of its age."""
    hidden: Float[Array, "rows 1 turns tokens"]
    """`NEVER` where that turn cannot see the token."""
    slot: Float[Array, "rows likeness slots tokens"]
    """Measures of the likeness of the token to the slot's description and values."""
    turn_of_cell: Float[Array, "rows cells turns"]
    slot_of_cell: Float[Array, "rows cells slots"]


@jax.custom_jvp
def _for_cells(
    table: Float[Array, "rows heads entries tokens"], chosen: Float[Array, "rows cells entries"]
) -> Float[Array, "rows heads cells tokens"]:
    """Looks up each cell's entry. Its derivative is a product with the one-hot rows, and needs no scatter."""
    return jnp.take_along_axis(table, chosen.argmax(-1)[:, None, :, None], 2, mode="clip")


_for_cells.defjvps(lambda change, _, __, chosen: jnp.einsum("rcn,rhnt->rhct", chosen, change), None)


class WordBias(nn.Module):
    """A learned sum of the `Relations`, for each head."""

    own_turn: tuple[float, ...]
    """For each head, how much it first prefers the cell's own turn."""

    @nn.compact
    def __call__(self, relations: Relations) -> Float[Array, "rows heads cells tokens"]:
        heads = len(self.own_turn)

        def weighted(weights: Array, measures: Array) -> Array:
            flat = measures.reshape(*measures.shape[:2], -1)
            sums = jnp.broadcast_to(weights, (len(flat), *weights.shape)) @ flat
            return sums.reshape(len(flat), heads, *measures.shape[2:])

        # The factor lets these few numbers move as fast as the logits of the products beside them.
        by_turn = 4 * self.param("turn", lambda _: jnp.array([[own, -1.0] for own in self.own_turn]) / 4)
        by_slot = 4 * self.param("slot", nn.initializers.constant(0.15), (heads, relations.slot.shape[1]))
        turns = weighted(by_turn, relations.turn) + relations.hidden
        slots = weighted(by_slot, relations.slot)
        return _for_cells(turns, relations.turn_of_cell) + _for_cells(slots, relations.slot_of_cell)


class Head(nn.Module):
    width: int
    layers: int
    rate: float
    dtype: str

    def _dense(self, name: str, outputs: int, x: Array, scale: float = 1.0) -> Array:
        return Dense(outputs, self.dtype, scale, name=name)(x)

    def _likenesses(self, tokens: Array, words: Array, plain: Array, block: Block) -> tuple[Array, Array]:
        """Of each new token to each slot, [row, token, measure, slot], and to each listed value."""
        slots, values, tokens = block["slot_vectors"], block["value_vectors"], unit(tokens)
        # Vectors come in pairs: that of the whole encoder, and the mean of the pieces' own embeddings.
        to_values = jnp.einsum("rkth,rvkh->rtkv", jnp.stack([tokens, plain], 1), values)
        meaning = jnp.einsum("rth,rsh->rts", tokens, unit(slots[:, :, :2, 0].sum(2)))
        spelling = jnp.einsum("rth,rsh->rts", plain, unit(slots[:, :, :2, 1].sum(2)))
        matters = nn.sigmoid(self._dense("matters", 2, words) + 1)
        spelling = 4 * jnp.square(nn.relu(spelling)) * matters[..., :1]
        listed = jnp.einsum("rtv,rsv->rts", jnp.square(jnp.square(to_values[:, :, 1])), block["listed"])
        listed = jnp.tanh(2 * listed) * matters[..., 1:]
        # A value stands near the words that name its slot, so each token borrows from others of its turn.
        asks, answers = jnp.split(self._dense("neighbours", 2 * _POINTER_SIZE, words), 2, -1)
        same_turn = block["turns"][:, :, None] == block["turns"][:, None]
        own = jnp.concatenate([3 * meaning, spelling], -1)
        borrowed = attended(asks, answers, own, jnp.where(same_turn, 0, NEVER), 0, None)
        measures = jnp.concatenate([own, borrowed, listed], -1)
        return measures.reshape(*tokens.shape[:2], 5, -1), to_values

    def _relations(self, likenesses: Array, block: Block, memory: Memory) -> Relations:
        turns, dialogues = (memory.extended("tokens", name, block[name]) for name in ("turns", "dialogues"))
        age = block["turn_numbers"][..., None] - turns[:, None]
        visible = (age >= 0) & (block["turn_dialogues"][..., None] == dialogues[:, None])
        return Relations(
            jnp.stack([age == 0, jnp.log1p(jnp.maximum(age, 0))], 1),
            jnp.where(visible, 0, -1e4)[:, None],
            memory.extended("tokens", "likenesses", likenesses).transpose(0, 2, 3, 1),
            (block["cell_turns"][..., None] == block["turn_numbers"][:, None]).astype(jnp.float32),
            nn.one_hot(block["cell_slots"], likenesses.shape[-1]),
        )

    def _first_cells(self, likenesses: Array, relations: Relations, block: Block, key: Array | None) -> Array:
        """Each slot as its schema describes it, and how much each speaker's words resemble it in the turn."""
        sentences, listed = block["slot_vectors"][..., 0, :], block["listed"]
        values = unit(jnp.einsum("rsv,rvh->rsh", listed, block["value_vectors"][:, :, 0]))
        described = jnp.concatenate([*jnp.unstack(sentences, axis=2), values], -1) * values.shape[-1] ** 0.5
        slots = self._dense("slots", self.width, dropout(described, self.rate, key))
        slots += self._dense("sorts", self.width, nn.one_hot(block["sorts"], CLOSED + 1))
        said = (block["turn_numbers"][..., None] == block["turns"][:, None])[:, :, None] & (
            block["segments"][:, None, None] == jnp.arange(2)[:, None]
        )
        sums = jnp.einsum("rupt,rtks->ruspk", said.astype(jnp.float32), jnp.square(likenesses))
        rows = jnp.arange(len(sums))[:, None]
        turn = relations.turn_of_cell.argmax(-1)
        sums = jnp.log1p(sums[rows, turn, block["cell_slots"]]).reshape(*turn.shape, -1)
        return relations.slot_of_cell @ slots + self._dense("mentions", self.width, sums)

    def _among_cells(self, name: str, cells: Array, block: Block, memory: Memory) -> Array:
        """Half of the heads read the slot's earlier turns, and half the turn's other slots."""
        parts = jnp.split(self._dense(name, 3 * self.width, cells), 6, -1)
        parts[1:3] = (memory.extended("cells", f"{name}{index}", parts[index]) for index in (1, 2))
        queries, keys, values, *across = (_by_head(part, HEADS // 2) for part in parts)
        turns, slots, dialogues = (block[f"cell_{each}"] for each in ("turns", "slots", "dialogues"))

        def same(name: str, own: Array) -> Array:
            return own[..., None] == memory.extended("cells", name, own)[:, None]

        age = turns[..., None] - memory.extended("cells", "turns", turns)[:, None]
        earlier = same("slots", slots) & same("dialogues", dialogues) & (age >= 0)
        # One head starts at the turn before, and the other looks far back.
        distance = jnp.stack([2 * jnp.abs(age - 1), jnp.log1p(jnp.abs(age)) / 2], 1)
        history = attended(queries, keys, values, jnp.where(earlier[:, None], -distance, NEVER), 0, None)
        bias = jnp.where(turns[:, None, :, None] == turns[:, None, None], 0, NEVER)
        queries, keys, values = across
        return _joined(jnp.concatenate([history, attended(queries, keys, values, bias, 0, None)], 1))

    @nn.compact
    def __call__(
        self,
        tokens: Float[Array, "rows tokens hidden"],
        plain: Float[Array, "rows tokens hidden"],
        block: Block,
        memory: Memory,
        key: Array | None = None,
    ) -> Block:
        """Log-probabilities for each cell. `plain` has the pieces' own embeddings, of unit length."""
        width, draws = self.width, [None] * 3 if key is None else list(jax.random.split(key, 3))
        words = self._dense("words", width, dropout(tokens, self.rate, draws[0]))
        words = nn.LayerNorm(name="words_norm")(
            words + self._dense("speakers", width, nn.one_hot(block["segments"], 2), 0.5)
        )
        likenesses, to_values = self._likenesses(tokens, words, plain, block)
        relations = self._relations(likenesses, block, memory)
        keys, values = (
            _by_head(memory.extended("tokens", name, self._dense(name, width, words)), HEADS)
            for name in ("keys", "values")
        )
        cells = self._first_cells(likenesses, relations, block, draws[1])
        for layer in range(self.layers):

            def normed(name: str, x: Array, layer: int = layer) -> Array:
                return nn.LayerNorm(name=f"{name}_norm{layer}")(x)

            queries = _by_head(self._dense(f"queries{layer}", width, normed("read", cells)), HEADS)
            bias = WordBias((4.0, 4.0, 2.0, 0.0), name=f"bias{layer}")(relations)
            cells += self._dense(
                f"read{layer}", width, _joined(attended(queries, keys, values, bias, 0, None))
            )
            others = self._among_cells(f"cells{layer}", normed("cells", cells), block, memory)
            cells += self._dense(f"others{layer}", width, others, 0.5)
            inner = nn.relu(self._dense(f"inner{layer}", 2 * width, normed("inner", cells)))
            cells += self._dense(f"outer{layer}", width, inner, 0.5)
        cells = dropout(nn.LayerNorm(name="norm")(cells), self.rate, draws[2])
        return self._decisions(cells, words, to_values, relations, block, memory)

    def _decisions(
        self, cells: Array, words: Array, to_values: Array, relations: Relations, block: Block, memory: Memory
    ) -> Block:
        size = _POINTERS * _POINTER_SIZE
        keys = _by_head(memory.extended("tokens", "pointed", self._dense("pointed", size, words)), _POINTERS)
        queries = _by_head(self._dense("pointers", size, cells), _POINTERS) * _POINTER_SIZE**-0.5
        edges = memory.extended("tokens", "edges", block["edges"])
        allowed = jnp.stack([edges[..., 0] > 0, edges[..., 1] > 0, jnp.ones_like(edges[..., 0], bool)], 1)
        bias = WordBias((2.0,) * _POINTERS, name="pointer_bias")(relations)
        pointed = nn.log_softmax(jnp.where(allowed[:, :, None], queries @ keys.mT + bias, -2e4))

        evidence = jnp.exp(pointed[:, 2])
        alike = jnp.einsum("rct,rtkv->rckv", evidence, memory.extended("tokens", "to_values", to_values))
        weights = 8 * self.param("value_likeness", nn.initializers.ones, (2, 1))
        sentences = block["value_vectors"][:, :, 0]
        learned = self._dense("listed", sentences.shape[-1], cells, 0.5) @ sentences.mT
        is_listed = relations.slot_of_cell @ block["listed"] > 0
        listed = nn.log_softmax(jnp.where(is_listed, (weights * alike).sum(2) + learned, NEVER))

        sorts = jnp.take_along_axis(block["sorts"], block["cell_slots"], 1, mode="clip")
        turns, slots = block["cell_turns"], block["cell_slots"]
        sources = (turns[..., None] == turns[:, None]) & (sorts[..., None] == sorts[:, None])
        sources &= slots[..., None] != slots[:, None]
        asks, answers = jnp.split(self._dense("copies", 2 * _POINTER_SIZE, cells), 2, -1)
        copied = nn.log_softmax(jnp.where(sources, asks @ answers.mT * _POINTER_SIZE**-0.5, NEVER))

        logits = self._dense("operations", OPERATIONS + 1, cells, 0.2).at[..., KEEP].add(4)
        always = jnp.ones_like(sorts, bool)
        possible = jnp.stack(
            [always, always, always, sorts != CLOSED, is_listed.any(-1), sources.any(-1)], -1
        )
        return {
            "operations": nn.log_softmax(jnp.where(possible, logits[..., :-1], NEVER)),
            "afternoon": logits[..., -1],
            "starts": pointed[:, 0],
            "ends": pointed[:, 1],
            "evidence": evidence,
            "listed": listed,
            "copied": copied,
        }
