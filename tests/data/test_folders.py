"""Every data file of a folder is read or named."""

import pytest

from pin_jax.data.corpus import load_corpus
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import write_lines


def read(folder, names):
    for name in names:
        write_lines(folder / f"{name}.jsonl", [samples.own(name)])
    return {split: [d.id for d in dialogues] for split, dialogues in load_corpus(str(folder)).splits.items()}


@pytest.mark.parametrize(
    "expected",
    [
        {"train": ["train"], "dev": ["devel"], "test": ["testing"]},
        {"train": ["train"], "test": ["holdout"]},
        {"train": ["calls-training"], "test": ["calls-held_out"]},
        {"train": ["train/2024/01/02/b", "train/a"], "test": ["test_set/a"]},
        {split: [f"train_booking_{split}"] for split in ("train", "dev", "test")},
        {split: [f"test_drive_{split}"] for split in ("train", "dev", "test")},
        {split: [f"{split}_train_booking"] for split in ("train", "dev", "test")},
        {"train": ["train-00000-of-00002", "train-00001-of-00002"], "test": ["test-00000-of-00001"]},
        {"train": ["part-0", "part-1"]},
    ],
    ids=str,
)
def test_splits_as_people_name_them(tmp_path, caplog, expected):
    assert read(tmp_path, [name for names in expected.values() for name in names]) == expected
    assert not caplog.text


def test_what_is_not_read_is_named(tmp_path, caplog):
    others = ["notes", "old/train", "test.predicted", "train_sample"]
    assert read(tmp_path, ["train/a", "test", *others]) == {"train": ["train/a"], "test": ["test"]}
    assert ", ".join(f"{name}.jsonl" for name in others) in caplog.text


def test_files_that_name_no_split_are_named(tmp_path):
    with pytest.raises(UserError, match=r"no corpus here.*calls\.jsonl, chats\.jsonl"):
        read(tmp_path, ["calls", "chats"])


def test_a_link_to_a_folder_above_is_not_followed(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/again").symlink_to(tmp_path)
    assert read(tmp_path, ["train/a"]) == {"train": ["train/a"]}
