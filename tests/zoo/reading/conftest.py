import re
from itertools import combinations

import polars as pl
import pytest

from kbzoo.src.zoo.reading import stance
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.text_tables import TextTables


@pytest.fixture(scope="module", autouse=True)
def short_stance_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stance, "GENERATED", 30)
        patch.setattr(stance, "STEPS", 3)
        yield


@pytest.fixture(scope="package")
def tiny_encoder(write_checkpoint, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield TextEncoder(write_checkpoint(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def make_text():
    """Builds tables from passages, each a list of sentences such as "[Ada] was born in [Oslo]."

    `about` gives the entities of passages, by number. A path runs through the words between two mentions.
    """

    def make(passages, about=None):
        about = about or {}
        rows = [(p, n, text) for p, passage in enumerate(passages) for n, text in enumerate(passage)]
        ids = sorted(
            {*about.values(), *(name for *_, text in rows for name in re.findall(r"\[(.*?)\]", text))}
        )
        sentences, mentions, occurrences, paths = [], [], [], {}
        for row, (passage, number, marked) in enumerate(rows):
            text = re.sub(r"[\[\]]", "", marked)
            sentences.append((number, text, passage))
            found = enumerate(re.finditer(r"\[(.*?)\]", marked))
            spans = [(m.start() - 2 * i, m.end() - 2 * i - 2, ids.index(m[1])) for i, m in found]
            mentions += [(row, *span) for span in spans]
            own = (
                [(-1, -1, ids.index(about[passage]))]
                if passage in about and about[passage] not in text
                else []
            )
            for (a, b, subject), (c, _, object) in combinations(own + spans, 2):
                words = re.findall(r"\w+", text[max(b, 0) : c].lower())
                path = paths.setdefault(":<dep>:".join(["[XXX]", *words, "[YYY]"]), len(paths))
                occurrences.append(
                    (subject, path, object, row, a, c, "denies" if "never" in words else "states")
                )

        def frame(rows, columns):
            schema = {name: pl.String if name in ("text", "stance") else pl.Int32 for name in columns.split()}
            return pl.DataFrame(rows, schema, orient="row")

        return TextTables(
            frame([(ids.index(about[p]) if p in about else None,) for p in range(len(passages))], "entity"),
            frame(sentences, "number text passage"),
            frame(mentions, "sentence start end entity"),
            frame(occurrences, "subject relation object sentence subject_start object_start stance"),
            pl.Series("path", list(paths), pl.String),
            pl.Series("id", ids, pl.String),
        )

    return make
