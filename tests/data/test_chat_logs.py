"""Chat logs and CSV exports."""

import csv
import io
import json

import pytest

from pin_jax.data.corpus import read_dialogues
from pin_jax.data.readers.chat import message_turns
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import STATES, SYSTEM, USER, write_json, write_lines

HEADER = ["conversation_id", "speaker", "text", "state"]
ROWS = [
    [name, *row]
    for name in ("d1", "d2")
    for user, state, system in zip(USER, STATES, SYSTEM, strict=True)
    for row in (["customer", user, json.dumps(state)], ["agent", system, ""])
]
MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": USER[0], "state": STATES[0]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "Fern House"},
    {"role": "user", "content": [{"type": "tool_result", "content": "Fern House"}]},
    {"role": "assistant", "content": "How about"},
    {"role": "Assistant", "content": [{"type": "output_text", "text": "the Fern House?"}]},
    {
        "role": "user",
        "content": [{"type": "image_url"}, {"type": "text", "text": USER[1]}],
        "state": STATES[1],
    },
    {"role": "assistant", "content": SYSTEM[1]},
]


@pytest.fixture
def clean(tmp_path):
    return read_dialogues(write_lines(tmp_path / "clean.jsonl", [samples.own("d1"), samples.own("d2")]))


def table(rows, delimiter=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue().encode(encoding)


def test_a_chat_log_reads_as_turns(tmp_path, clean):
    logs = [{"id": name, "messages": MESSAGES} for name in ("d1", "d2")]
    assert read_dialogues(write_lines(tmp_path / "a.jsonl", logs)) == clean
    assert read_dialogues(write_json(tmp_path / "a.json", MESSAGES))[0].turns == clean[0].turns
    assert message_turns(MESSAGES, "history") == (samples.own()["turns"], SYSTEM[1])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "Maria", "content": "a"}, "speaker 'Maria' is neither"),
        ({"role": "user", "text": "a"}, 'no "content" key'),
        ({"content": "a"}, 'no "role" key'),
        ({"role": "assistant", "content": "a", "state": {"a": "b"}}, "belongs to the user's entry"),
    ],
)
def test_a_bad_message_is_named(tmp_path, message, cause):
    with pytest.raises(UserError, match=f"line 1, message 10: .*{cause}"):
        read_dialogues(write_lines(tmp_path / "a.jsonl", [{"messages": [*MESSAGES, message]}]))


SAVED = {
    "plain": table([HEADER, *ROWS]),
    "semicolons": table([HEADER, *ROWS], ";", "utf-8-sig"),
    "unicode text": table([HEADER, *ROWS], "\t", "utf-16"),
    "case": table(
        [["Conversation ID", " SPEAKER", "Text ", "State"], *([a, f"{b.title()}:", *c] for a, b, *c in ROWS)]
    ),
    "title": table([["[Export] Chats, May"], [], HEADER, [""] * 4, *ROWS, [], ["Total: 8"]]),
    "interleaved": table([HEADER, *(row for pair in zip(ROWS[:4], ROWS[4:], strict=True) for row in pair)]),
    "merged cells": table([HEADER, *([name * (n % 4 == 0), *row] for n, (name, *row) in enumerate(ROWS))]),
    "joined": table([HEADER, *ROWS[:4], HEADER, *ROWS[4:]]),
    "newest first": table([["Turn", *HEADER], *([n // 2, *ROWS[n]] for n in (3, 2, 1, 0, 7, 6, 5, 4))]),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_spreadsheet_as_people_save_it(tmp_path, clean, saved):
    (tmp_path / "export.csv").write_bytes(SAVED[saved])
    assert read_dialogues(str(tmp_path / "export.csv")) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(ROWS), "no line is a header"),
        (table(row[1:] for row in (HEADER, *ROWS)), "no column says which conversation"),
        (
            table([["id", *HEADER[1:]], *([n, *row[1:]] for n, row in enumerate(ROWS))]),
            "differs in every row",
        ),
        (table([HEADER, ["d1", "Maria", "Hi", ""]]), "line 2: the speaker 'Maria'"),
        (table([HEADER, ["d1", "user", "Hi", "area=north"]]), 'line 2: the cell under "state" is not JSON'),
        (b"id,speaker,text\n\n1,user,Yes, please", "line 3: has a cell under no header"),
        (b'id,speaker,text\n1,user,"Yes\n1,agent,No', "line 2: broken CSV"),
        (b"id,speaker,text\n1,user,", 'the column "text" is empty'),
        (b"id,speaker,text,Text\n", "two columns"),
        (b"id,speaker,text\n1,user,caf\xe9 noir", "line 2: not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_spreadsheet_names_the_cause(tmp_path, content, cause):
    (tmp_path / "export.csv").write_bytes(content)
    with pytest.raises(UserError, match=rf"export\.csv.*{cause}"):
        read_dialogues(str(tmp_path / "export.csv"))
