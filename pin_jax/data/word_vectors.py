"""Starting embeddings from text files of word vectors and of character n-grams."""

import contextlib
import gzip
import io
import logging
import zipfile
import zlib
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from pin_jax.data.text.plain import tidy
from pin_jax.errors import UserError

_WHERE_TO_GET = {
    "train.word_vectors": "The paper's are at "
    "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip",
    "train.char_ngrams": "The paper's are charNgram.txt, of Hashimoto et al. (2017)",
}
logger = logging.getLogger(__name__)


def check_file(name: str, key: str) -> None:
    if name and not Path(name).expanduser().is_file():
        raise UserError(
            f"{name}: no such file. {_WHERE_TO_GET[key]}. "
            f"Give your copy with --config.{key}=FILE, or do without with --config.{key}="
        )


@contextlib.contextmanager
def _opened(name: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
    path = Path(name).expanduser()
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.namelist() if not each.endswith("/") and "__MACOSX" not in each]
        if len(members) != 1:
            raise UserError(f"{name}: holds {len(members)} files; unpack it, and name the one to use")
        with archive.open(members[0]) as file:
            yield file


def _size(fields: list[str]) -> int | None:
    """The size of the vectors, from a file's first line. word2vec's header, a count and a size, has none."""
    return None if len(fields) == 2 and all(map(str.isdecimal, fields)) else len(fields) - 1


def _read(name: str, wanted: Container[str]) -> dict[str, np.ndarray]:
    """The vectors of the wanted keys. A key in lower case wins over the first one in any other."""
    found: dict[str, np.ndarray] = {}
    size, number = None, 0
    try:
        with _opened(name) as file:
            for number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig"), 1):  # noqa: B007
                written, *rest = line.split(maxsplit=1) or [""]
                size = size or (_size(line.split()) if rest else None)
                key = tidy(written) if written in wanted else tidy(written).lower()
                if not size or key not in wanted or (key in found and key != written):
                    continue
                fields = line.split()[1:]
                if len(fields) < size:
                    raise ValueError(f"{len(fields)} numbers, where the first line has {size}")
                # More fields mean a word with spaces in it, which GloVe has and no vocabulary does.
                if len(fields) == size:
                    found[key] = np.array(fields, np.float32)
                    if not np.isfinite(found[key]).all():
                        raise ValueError("a number is not finite")
    except UnicodeDecodeError:
        raise UserError(f"{name}: not UTF-8 text; binary vectors must be converted first") from None
    except ValueError as error:
        raise UserError(f"{name}, line {number}: {error}") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise UserError(f"{name}: cannot be read ({error})") from None
    if not found:
        raise UserError(
            f"{name}: has a vector for none of the words; a line should be a word and its numbers"
        )
    return found


def _ngrams(word: str) -> list[str]:
    symbols = ["#BEGIN#", *word, "#END#"]
    keys = (f"{n}gram-{''.join(symbols[i : i + n])}" for n in (2, 3, 4) for i in range(len(symbols) - n + 1))
    return list(dict.fromkeys(keys))


def _table(name: str, keys: Sequence[Sequence[str]]) -> np.ndarray:
    """For each word, the mean of the vectors that the file has for its keys, or zeros."""
    found = _read(name, {key for its_keys in keys for key in its_keys})
    vectors = [[found[key] for key in its_keys if key in found] for its_keys in keys]
    zeros = np.zeros_like(next(iter(found.values())))
    count = sum(map(bool, vectors))
    logger.info("%s: vectors for %d of %d words (%.1f%%)", name, count, len(keys), 100 * count / len(keys))
    return np.array([np.mean(each, axis=0) if each else zeros for each in vectors])


def starting_vectors(words: Sequence[str], word_vectors: str, char_ngrams: str) -> np.ndarray:
    """Each word's vector, followed by its n-grams' mean. One of the two files may be ""."""
    # A vocabulary may list a word's endings after it.
    words = [word.partition(" ")[0] for word in words]
    tables = [_table(word_vectors, [[word] for word in words])] if word_vectors else []
    tables += [_table(char_ngrams, list(map(_ngrams, words)))] if char_ngrams else []
    return np.concatenate(tables, axis=1)
