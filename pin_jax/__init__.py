"""A fast dialogue state tracker in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pin_jax.data.corpus import read_dialogues
    from pin_jax.data.dialogue import Dialogue, Turn
    from pin_jax.errors import UserError
    from pin_jax.evaluation.scores import score
    from pin_jax.models import register_model
    from pin_jax.models.interface import Model
    from pin_jax.tracker import Tracker

__all__ = ["Dialogue", "Model", "Tracker", "Turn", "UserError", "read_dialogues", "register_model", "score"]

# Names load on first use, so that the command line starts without JAX.
_HOMES = {
    "Dialogue": "data.dialogue",
    "Model": "models.interface",
    "Tracker": "tracker",
    "Turn": "data.dialogue",
    "UserError": "errors",
    "read_dialogues": "data.corpus",
    "register_model": "models",
    "score": "evaluation.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
