"""Writes the Schema-Guided Dialogue corpus with SGD-X's paraphrased schemas, to train the bundled model on.

    python launch/paraphrase_sgd.py SGD SGD_X OUTPUT

Both are zip archives. SGD_X holds paraphrases of the training schema, slot for slot, as `v1/schema.json`.
"""

import json
import random
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pin_jax import Dialogue, read_dialogues
from pin_jax.data.readers.own import as_record
from pin_jax.data.readers.schema import service_slot

_DEV_DIALOGUES = 300
"""Enough to follow a run by, without outweighing the other corpus's dev split."""


def paraphrased(dialogue: Dialogue, words: dict[str, tuple[str, str, str]]) -> Dialogue:
    def renamed(labels: dict[str, Any] | None) -> dict[str, Any] | None:
        return labels and {words[slot][0]: value for slot, value in labels.items()}

    schema = tuple(
        replace(slot, **dict(zip(("name", "description", "service"), words[slot.name], strict=True)))
        for slot in dialogue.schema or ()
    )
    turns = (replace(t, state=renamed(t.state), spellings=renamed(t.spellings)) for t in dialogue.turns)
    return replace(dialogue, turns=tuple(turns), schema=schema)


def main(corpus: str, paraphrases: str, output: str) -> None:
    with zipfile.ZipFile(corpus) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("train/schema.json"))
        original = json.loads(archive.read(name))
    with zipfile.ZipFile(paraphrases) as archive:
        versions = [original, *(json.loads(archive.read(name)) for name in sorted(archive.namelist()))]
    wordings = [
        {
            service_slot(service["service_name"], slot["name"]): (
                service_slot(service["service_name"], new["name"]),
                new["description"],
                other["description"],
            )
            for service, other in zip(original, version, strict=True)
            for slot, new in zip(service["slots"], other["slots"], strict=True)
        }
        for version in versions
    ]
    rng = random.Random(0)
    splits = {
        "train": [paraphrased(each, rng.choice(wordings)) for each in read_dialogues(corpus, "train")],
        "dev": rng.sample(read_dialogues(corpus, "dev"), _DEV_DIALOGUES),
    }
    Path(output).mkdir(parents=True, exist_ok=True)
    for split, dialogues in splits.items():
        Path(output, f"{split}.jsonl").write_text("".join(f"{json.dumps(as_record(d))}\n" for d in dialogues))


if __name__ == "__main__":
    main(*sys.argv[1:])
