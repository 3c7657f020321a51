"""Text as hashed tokens, in any script. All texts are cut up at once, by array operations."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy import sparse

from .._base.arrays import Array, Matrix
from .fingerprints import scrambled

#: Of a longer cell, only the start is read.
MAX_CHARACTERS = 100_000
_BLANK, _LETTER, _SINGLE = 0, 1, 2
#: Scripts that put no blanks between words: Thai and Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = (0xE00, 0xF00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x2E80, 0xA000)
_STEP = np.uint64(0x100000001B3)
_AT_ONCE = 2**18


@cache
def _roles() -> Array:
    """For each character: a blank, part of a word, or a token by itself, as are emoji and marks."""
    by_category = {"L": _LETTER, "M": _LETTER, "N": _LETTER, "Z": _BLANK, "C": _BLANK}
    categories = map(unicodedata.category, map(chr, range(0x3000)))
    roles = np.full(0x10001, _LETTER, np.uint8)
    roles[:0x3000] = [by_category.get(category[0], _SINGLE) for category in categories]
    for start, stop in (*_UNSPACED, (0x10000, None)):
        roles[start:stop] = _SINGLE
    return roles


def _keys(texts: Sequence[str], fragments: bool, bits: int) -> Array:
    """Return ``text << bits | token`` for each distinct token of each text, sorted."""
    characters = np.frombuffer(f" {'  '.join(texts)} ".encode("utf-32-le", "surrogatepass"), "<u4")
    owners = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) + 2 for text in texts])
    roles = _roles().take(characters, mode="clip")
    letters = characters.astype(np.uint64)

    (places,) = roles.nonzero()
    begins = (roles[places] == _SINGLE) | (roles[places - 1] != _LETTER)
    (firsts,) = begins.nonzero()
    depths = (np.arange(len(places)) - firsts[begins.cumsum() - 1]).astype(np.uint64)
    words = np.add.reduceat(
        scrambled((letters[places] + (depths << np.uint64(21))) * _STEP), firsts
    )
    writers = owners[places[firsts]]
    paired = writers[1:] == writers[:-1]
    hashes = [words, (words[:-1] * _STEP + words[1:])[paired]]
    texts_of = [writers, writers[1:][paired]]

    runs = letters
    for length in range(2, 5) if fragments else ():
        runs = runs[:-1] * _STEP + letters[length - 1 :]
        if length > 2:
            whole = owners[length - 1 :] == owners[: len(runs)]
            hashes.append(runs[whole])
            texts_of.append(owners[: len(runs)][whole])

    keys = scrambled(scrambled(np.concatenate(hashes))) >> np.uint64(64 - bits)
    keys |= np.concatenate(texts_of) << np.uint64(bits)
    keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return keys[is_first].view(np.int64)


def tokenize(texts: Sequence[str], fragments: bool, bits: int) -> tuple[Array, Array]:
    """Return the texts' distinct tokens, below ``2**bits``, and where each text's tokens start.

    Tokens are words, marks and pairs of these; with ``fragments``, also runs of three and four
    characters.
    """
    tokens, counts = [], [np.zeros(1, np.intp)]
    for part in _parts(np.cumsum([0, *(min(len(text), MAX_CHARACTERS) + 2 for text in texts)])):
        normal = [unicodedata.normalize("NFKC", t[:MAX_CHARACTERS]).casefold() for t in texts[part]]
        keys = _keys(normal, fragments, bits)
        tokens.append((keys & (2**bits - 1)).astype(np.int32))
        counts.append(np.bincount(keys >> bits, minlength=len(normal)))
    return np.concatenate(tokens), np.concatenate(counts).cumsum()


def _parts(starts: Array) -> Iterator[slice]:
    """Cut texts into runs of moderate size, given where each starts and where the last ends."""
    first, n_texts = 0, len(starts) - 1
    while first < n_texts:
        stop = min(int(starts.searchsorted(starts[first] + _AT_ONCE)), n_texts)
        yield slice(first, first := stop)


def count_tokens(tokens: Array, starts: Array, counted: Array, n_tokens: int) -> Array:
    """Return how many of the ``counted`` texts, a mask, have each token."""
    marks = np.ones(len(tokens), np.float32)
    matrix = sparse.csr_matrix((marks, tokens, starts), (len(counted), n_tokens))
    return np.asarray(matrix.T @ counted.astype(np.float32))


def unit_rows(weigh: Callable[[Array], Array], tokens: Array, starts: Array, width: int) -> Matrix:
    """Return a CSR matrix, texts x tokens, of the tokens' weights, scaled to rows of length 1."""
    data, counts = np.empty(len(tokens), np.float32), np.diff(starts)
    for part in _parts(starts):
        entries = slice(starts[part.start], starts[part.stop])
        weights, filled = weigh(tokens[entries]), counts[part] > 0
        lengths = np.sqrt(np.add.reduceat(weights**2, starts[part][filled] - entries.start))
        data[entries] = weights / np.repeat(lengths, counts[part][filled])
    return sparse.csr_matrix((data, tokens, starts), (len(counts), width))
