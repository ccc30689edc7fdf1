"""PIN's weights as a state dict in the layout of the authors' PyTorch code."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# The names mislead: `Irnn_user` reads the system's words.
_GRUS = {
    "lower": ("sys_encoder", "user_encoder"),
    "upper": ("Irnn_user", "Irnn_sys"),
    "generator": ("decoder",),
}


def from_pytorch(weights: Mapping[str, np.ndarray], slots: Sequence[str]) -> dict[str, Any]:
    """PIN's parameters. Also converts gradients, since it only rearranges."""

    def gru(layer: str, ways: Sequence[str]) -> dict[str, np.ndarray]:
        return {
            f"{layer}_{part}_{kind}": np.array(
                [
                    [weights[f"{module}.gru.{kind}_{theirs}_l0{way}"] for way in ways]
                    for module in _GRUS[layer]
                ]
            )
            for part, theirs in (("input", "ih"), ("recurrent", "hh"))
            for kind in ("weight", "bias")
        }

    return {
        "embeddings": np.array([weights[f"{module}.embedding.weight"] for module in _GRUS["lower"]]),
        "encoder": gru("lower", ("", "_reverse")) | gru("upper", ("", "_reverse")),
        "decoder": {
            **gru("generator", ("",)),
            "slot_vectors": np.concatenate([weights[f"decoder.slot_att.{slot}"] for slot in slots]),
            "slot_parts": weights["decoder.Slot_emb.weight"],
            "alpha_weight": weights["decoder.W_ratio.weight"].reshape(4, -1),
            "alpha_bias": weights["decoder.W_ratio.bias"][0],
            "beta_weight": weights["decoder.W_copy.weight"].reshape(3, -1)[1],
            "gate_weight": weights["decoder.W_gate.weight"].reshape(3, 2, -1),
            "gate_bias": weights["decoder.W_gate.bias"],
        },
    }


def random_weights(
    words: int, hidden: int, slots: Sequence[str], slot_parts: Sequence[Sequence[int]]
) -> dict[str, np.ndarray]:
    """Initial weights in that layout, the same in every process."""
    rng = np.random.default_rng(0)
    tables = {f"{module}.embedding.weight": words for module in _GRUS["lower"]}
    tables |= {f"decoder.slot_att.{slot}": 1 for slot in slots}
    tables["decoder.Slot_emb.weight"] = 1 + max(map(max, slot_parts))
    weights = {name: 0.1 * rng.standard_normal((rows, hidden), np.float32) for name, rows in tables.items()}

    def linear(pattern: str, outputs: int, inputs: int) -> None:
        for kind, shape in (("weight", (outputs, inputs)), ("bias", (outputs,))):
            weights[pattern.format(kind)] = (rng.uniform(-1, 1, shape) / inputs**0.5).astype(np.float32)

    for layer, modules in _GRUS.items():
        ways = ("",) if layer == "generator" else ("", "_reverse")
        for module, part, way in itertools.product(modules, ("ih", "hh"), ways):
            linear(f"{module}.gru.{{}}_{part}_l0{way}", 3 * hidden, hidden)
    for name, outputs, parts in (("W_ratio", 1, 4), ("W_copy", 1, 3), ("W_gate", 3, 2)):
        linear(f"decoder.{name}.{{}}", outputs, parts * hidden)
    return weights
