import gzip
import io
import json
import os
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax.data.corpus import read_dialogues
from pin_jax.data.sources import json_input, text_input
from pin_jax.data.sources.json_input import File, json_values
from pin_jax.errors import UserError
from tests.data import samples

_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def small_blocks(patch, block, limit=10_000):
    for module in (json_input, text_input):
        patch.setattr(module, "BLOCK", block)
        patch.setattr(module, "MAX_RECORD_CHARACTERS", limit)
    patch.setattr(text_input.Text.read, "__defaults__", (block,))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.dictionaries(st.text(max_size=3), _values, max_size=3), max_size=3),
    st.sampled_from([None, 1]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.integers(1, 30),
    st.booleans(),
)
def test_values_do_not_depend_on_where_blocks_end(records, indent, encoding, block, as_list):
    values = [records] if as_list else records
    content = "\r\n".join(json.dumps(v, indent=indent, ensure_ascii=block % 2) for v in values).encode(
        encoding
    )
    with pytest.MonkeyPatch.context() as patch:
        small_blocks(patch, block)
        assert [value for _, value in json_values(File("a", lambda: io.BytesIO(content)))] == values


@pytest.mark.parametrize("layout", ["released", "trade"])
def test_a_corpus_over_the_limit_of_one_dialogue_is_read_in_pieces(tmp_path, monkeypatch, layout):
    records = (
        {f"d{n}": samples.released() for n in range(40)} if layout == "released" else [samples.trade()] * 40
    )
    whole = read_dialogues(path := samples.write_json(tmp_path / "a.json", records))
    small_blocks(monkeypatch, 100, limit=5_000)
    monkeypatch.setattr(json_input, "_PIECE", 3_000)
    assert len(list(json_values(File.at(path)))) > 5
    assert read_dialogues(path) == whole


@pytest.mark.parametrize("opening", [b'{"turns": [{"user": "', b'[{"turns": [', b"id,speaker,text\n"])
def test_a_small_gzip_of_an_endless_line_is_refused_in_little_memory(tmp_path, monkeypatch, opening):
    small_blocks(monkeypatch, 10_000, limit=100_000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(opening) + gzip.compress(b"0," * 500_000) * 900)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="over 100,000 characters"):
            read_dialogues(str(tmp_path / "a.gz"))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_pipe_gives_each_value_as_it_arrives():
    reading, writing = os.pipe()
    values = json_values(File("pipe", lambda: os.fdopen(reading, "rb")))
    with os.fdopen(writing, "wb", buffering=0) as pipe:
        for number in range(2):
            pipe.write(json.dumps({"n": number}, indent=number or None).encode() + b"\n")
            assert next(values)[1] == {"n": number}
    assert not list(values)
