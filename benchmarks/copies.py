"""A corpus of any size, made of copies of a real one in which names are swapped so that the sentences differ."""

import json
import math
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

KNOWN = 10  # The KB has the names and facts of one copy in this many.
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{2,}\b")


def _swapping(words: list[str], seed: int) -> Callable[[str], str]:
    other = dict(zip(words, np.random.default_rng(seed).permutation(words).tolist(), strict=True))
    return lambda text: _CAPITALISED.sub(lambda word: other.get(word[0], word[0]), text)


def write_copies(corpus: Path, folder: Path, megabytes: float) -> None:
    """From `kb.tsv`, `names.tsv`, `relation_names.tsv` and `documents.jsonl` in `corpus`."""
    facts, names, lines = (
        (corpus / file).read_text("utf-8").rstrip("\n").split("\n")
        for file in ("kb.tsv", "names.tsv", "documents.jsonl")
    )
    texts = [json.loads(line)["text"] for line in lines]
    whole = " ".join(texts)
    common = {word.capitalize() for word in re.findall(r"\b[a-z]+\b", whole)}
    words = sorted(set(_CAPITALISED.findall(whole)) - common)

    folder.mkdir()
    shutil.copyfile(corpus / "relation_names.tsv", folder / "relation_names.tsv")
    for copy in range(math.ceil(megabytes * 1e6 / len(whole.encode()))):
        swapped = _swapping(words, copy)
        documents = ({"id": f"{copy}/{row}", "text": swapped(text)} for row, text in enumerate(texts))
        files = {"documents.jsonl": list(map(json.dumps, documents))}
        if copy % KNOWN == 0:
            files["kb.tsv"] = [f"{copy}/{s}\t{r}\t{copy}/{o}" for s, r, o in (f.split("\t") for f in facts)]
            files["names.tsv"] = [
                f"{copy}/{id}\t{swapped(name)}" for id, name in (row.split("\t") for row in names)
            ]
        for name, rows in files.items():
            with (folder / name).open("a", encoding="utf-8") as file:
                file.writelines(f"{row}\n" for row in rows)
