"""Texts as word pieces, with the characters that each piece came from."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

_WORD = re.compile(r"\S+")


class Pieces(NamedTuple):
    """The pieces of many texts, end to end. Those of text i are `bounds[i]` to `bounds[i + 1]`."""

    ids: np.ndarray
    starts: np.ndarray  # the character of its text at which each piece starts
    bounds: np.ndarray

    def locate(self, text: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """`[n, 2]` ranges of the pieces that overlap the characters `start` to `end` of each `text`."""
        keys = np.repeat(np.arange(len(self.bounds) - 1) << 32, np.diff(self.bounds)) + self.starts
        origin = text.astype(np.int64) << 32
        first = np.maximum(np.searchsorted(keys, origin + start, "right") - 1, self.bounds[text])
        return np.stack([first, np.maximum(np.searchsorted(keys, origin + end), first)], axis=1)


class WordPieces:
    """A checkpoint's `tokenizer.json`.

    The library gives no offsets, so each word is split on its own and its characters are shared out by
    the lengths of its pieces.
    """

    def __init__(self, file: Path) -> None:
        tokenizer = Tokenizer.from_file(file)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._pieces_of = lru_cache(2**17)(self._split_word)
        self.opening, self.closing = self._tokenizer.encode("").ids

    def split(self, texts: Sequence[str]) -> Pieces:
        """The pieces of `texts`, without the special tokens that open and close a text."""
        rows, bounds = [], [0]
        for text in texts:
            for match in _WORD.finditer(text):
                start = match.start()
                rows += [(piece, start + offset) for piece, offset in self._pieces_of(match[0])]
            bounds.append(len(rows))
        ids, starts = np.array(rows, np.int32).reshape(-1, 2).T
        return Pieces(ids, starts, np.array(bounds))

    def _split_word(self, word: str) -> list[tuple[int, int]]:
        ids = self._tokenizer.encode(word, add_special_tokens=False, encode_special_tokens=True).ids
        pieces = self._tokenizer.decode_tokens(ids)
        lengths = [1 if x in ("[UNK]", "<unk>") else len(x.removeprefix("##").lstrip("▁")) for x in pieces]
        scale = len(word) / max(sum(lengths), 1)
        offsets = accumulate(lengths, initial=0)
        return [(piece, round(offset * scale)) for piece, offset in zip(ids, offsets, strict=False)]
