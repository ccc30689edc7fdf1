"""One small conversation, written in each layout."""

import gzip
import json

USER = ["A cheap hotel for two, please.", "And a train at 9:30."]
SYSTEM = ["How about the Fern House?", "Done."]
STATES = [
    {"hotel-pricerange": "cheap", "hotel-book people": "2"},
    {"hotel-pricerange": "cheap", "hotel-book people": "2", "train-leaveat": "09:30"},
]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")
    return str(path)


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return str(path)


def golden(shared, name):
    with gzip.open(shared / "golden" / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def own(name="d1"):
    turns = zip(["", SYSTEM[0]], USER, STATES, strict=True)
    return {"id": name, "turns": [{"system": s, "user": u, "state": dict(state)} for s, u, state in turns]}


def distinct(count, start=0):
    """Dialogues that differ in what is said."""
    return [
        {"id": f"d{n}", "turns": [{"user": f"Order {n}, please.", "state": {"order": str(n)}}]}
        for n in range(start, start + count)
    ]


def released():
    hotel = {
        "book": {"booked": [{"name": "fern house"}], "people": "two", "day": ""},
        "semi": {"pricerange": "Cheap", "area": "not mentioned"},
    }
    bus = {"book": {"booked": []}, "semi": {"day": "monday"}}
    train = {"book": {"booked": []}, "semi": {"leaveAt": "09:30"}}
    log = [
        {"text": USER[0], "metadata": {}},
        {"text": SYSTEM[0], "metadata": {"hotel": hotel, "bus": bus}},
        {"text": USER[1], "metadata": {}},
        {"text": SYSTEM[1], "metadata": {"hotel": hotel, "train": train}},
    ]
    return {"goal": {}, "log": log}


def _alternating(labels, user, system):
    return [
        entry
        for said, answer, label in zip(USER, SYSTEM, labels, strict=True)
        for entry in ({"speaker": user, "utterance": said, **label}, {"speaker": system, "utterance": answer})
    ]


def multiwoz22():
    hotel = {"state": {"slot_values": {"hotel-pricerange": ["cheap"], "hotel-bookpeople": ["2"]}}}
    train = {"state": {"slot_values": {"train-leaveat": ["09:30", "9:30"]}}}
    turns = _alternating([{"frames": [hotel]}, {"frames": [hotel, train]}], "USER", "SYSTEM")
    return {"dialogue_id": "A1.json", "turns": turns}


def converted():
    """What MultiWOZ 2.2's converter writes: the release's layout, with lists for values."""
    record = released()
    for entry in record["log"]:
        entry["metadata"] = {
            domain: {
                part: {k: [v] if v and k != "booked" else [] for k, v in slots.items()}
                for part, slots in parts.items()
            }
            for domain, parts in entry["metadata"].items()
        }
    return record


def hugging_face_row():
    def columns(frames):
        slots = [frame["state"]["slot_values"] for frame in frames]
        states = [
            {"slots_values": {"slots_values_name": list(s), "slots_values_list": list(s.values())}}
            for s in slots
        ]
        return {"service": ["hotel", "train"][: len(frames)], "state": states}

    turns = multiwoz22()["turns"]
    frames = [columns(turn.get("frames", [])) for turn in turns]
    said = [turn["utterance"] for turn in turns]
    return {"dialogue_id": "A1.json", "turns": {"speaker": [0, 1, 0, 1], "utterance": said, "frames": frames}}


def convlab(split="train", dataset="multiwoz21"):
    hotel = {"price range": "cheap", "book people": "2", "area": ""}
    labels = [{"state": {"hotel": hotel, "train": {"leave at": time}}} for time in ("", "09:30")]
    names = {"dialogue_id": f"{dataset}-{split}-0", "original_id": "A1.json"}
    return {"dataset": dataset, "data_split": split, **names, "turns": _alternating(labels, "user", "system")}


def trade(last="and a train at 9:30 ."):
    said = [("", "a cheap hotel for 2 , please ."), ("2 hotel -s match .", last)]
    turns = [
        {
            "system_transcript": system,
            "transcript": user,
            "belief_state": [{"slots": [list(pair)], "act": "inform"} for pair in state.items()],
        }
        for (system, user), state in zip(said, STATES, strict=True)
    ]
    return {"dialogue_idx": "A1.json", "domains": ["hotel", "train"], "dialogue": turns}


def woz(indifferent="dontcare"):
    beliefs = [
        {"slots": [["slot", "phone"]], "act": "request"},
        {"slots": [["area", " center"]], "act": "inform"},
        {"slots": [["price range", indifferent]], "act": "inform"},
    ]
    turn = {"system_transcript": "", "transcript": "Any price, in the center.", "belief_state": beliefs}
    return {"dialogue_idx": 7, "dialogue": [turn]}


def dstc2():
    labels = [[["food", "thai"], ["", ""]], [["request", "phone"], ["area", "west"]], [["food", "greek"]]]
    turns = [{"system_transcript": "Yes?", "transcript": "um", "turn_label": label} for label in labels]
    turns[0]["asr"] = [["", 0.6], ["um", 0.4]]
    return {"dialogue_idx": 0, "dialogue": turns}


def simulated():
    state = [{"slot": "num_tickets", "value": "3"}]
    first = {"user_utterance": {"text": "3 tickets"}, "dialogue_state": state}
    return {"dialogue_id": "m1", "turns": [first, first | {"system_utterance": {"text": "how many ?"}}]}


MULTIWOZ_LAYOUTS = {
    "released": {"A1.json": released()},
    "2.2": [multiwoz22()],
    "2.2 converted": {"A1.json": converted()},
    "2.2 rows": [hugging_face_row()],
    "convlab": [convlab()],
    "trade": [trade()],
}
LAYOUTS = MULTIWOZ_LAYOUTS | {"woz": [woz()], "dstc2": [dstc2()], "sim": [simulated()], "own": [own()]}
