"""Hugging Face's rows of MultiWOZ 2.2 and Schema-Guided Dialogue, which have columns in place of lists."""

from typing import Any

_SPEAKERS = {"0": "user", "1": "system"}


def is_row(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(turns := record.get("turns"), dict) and "frames" in turns


def _slot_values(state: dict[str, Any]) -> dict[str, Any]:
    if "slots_values" in state:
        names, values = (state["slots_values"][key] for key in ("slots_values_name", "slots_values_list"))
    else:
        names, values = (state["slot_values"][key] for key in ("slot_name", "slot_value_list"))
    return dict(zip(names, values, strict=True))


def _frames(columns: dict[str, Any]) -> list[dict[str, Any]]:
    pairs = zip(columns["service"], columns["state"], strict=True)
    return [{"service": service, "state": {"slot_values": _slot_values(state)}} for service, state in pairs]


def as_released(row: dict[str, Any]) -> dict[str, Any]:
    columns = (row["turns"][key] for key in ("speaker", "utterance", "frames"))
    turns = [
        {
            "speaker": _SPEAKERS.get(str(speaker), str(speaker)),
            "utterance": utterance,
            "frames": _frames(frames),
        }
        for speaker, utterance, frames in zip(*columns, strict=True)
    ]
    return row | {"turns": turns}
