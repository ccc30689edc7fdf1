"""PIN's parameters from a state dict in the layout of the authors' PyTorch code."""

from collections.abc import Mapping, Sequence

import numpy as np

from pin_jax.models.interface import Params

# The names mislead: `Irnn_user` reads the system's words.
_GRUS = {
    "lower": ("sys_encoder", "user_encoder"),
    "upper": ("Irnn_user", "Irnn_sys"),
    "generator": ("decoder",),
}


def from_pytorch(weights: Mapping[str, np.ndarray], slots: Sequence[str]) -> Params:
    """Also converts gradients, since it only rearranges."""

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
