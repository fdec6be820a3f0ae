"""What the head knows of an instance besides its words: small classes, and the tokens of its path."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kbzoo.src.zoo import path_vocabulary
from kbzoo.src.zoo.reading.instances import ENDS, UNNAMED, Chunk
from kbzoo.src.zoo.reading.text_tables import TextTables

CLASS_COLUMNS, CLASS_VALUES = 23, 24
PATH_LENGTH = path_vocabulary.MAX_TOKENS - 2  # without the placeholders at its ends
MAX_WORDS = 4000
_BUCKETS = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 45, 70, 100)


@dataclass(frozen=True)
class Vocabulary:
    """The path `words` and named entity `labels` that have their own vectors."""

    words: list[str]
    labels: list[str]

    @classmethod
    def of(cls, text: TextTables) -> Vocabulary:
        """The commonest in `text`."""
        words = path_vocabulary.vocabulary(text.paths)
        if len(words) > MAX_WORDS:
            sample = path_vocabulary.token_ids(text.paths.gather_every(len(text.paths) // 200_000 + 1), words)
            counts = np.bincount(sample.ravel(), minlength=len(words) + 2)[2:]
            words = words.gather(np.sort(np.argsort(-counts, kind="stable")[:MAX_WORDS]))
        labels = text.mentions.get_column("type", default=pl.Series("type", [], pl.String)).drop_nulls()
        commonest = labels.value_counts().sort("count", "type", descending=True)["type"]
        return cls(words.to_list(), commonest.head(CLASS_VALUES - 1).to_list())

    def path_tokens(self, chunk: Chunk, paths: pl.Series) -> np.ndarray:
        """`[instances, PATH_LENGTH]` ids. An instance without a path has one unknown token."""
        tokens = np.zeros((len(chunk.instances), PATH_LENGTH), np.int32)
        tokens[:, 0] = path_vocabulary.UNKNOWN
        rows = chunk.instances["path"]
        if rows.count():
            used, which = np.unique(rows.drop_nulls().to_numpy(), return_inverse=True)
            ids = path_vocabulary.token_ids(paths.gather(used), pl.Series(self.words, dtype=pl.String))
            ids = ids[:, 1 : PATH_LENGTH + 1]
            tokens[rows.is_not_null().to_numpy(), : ids.shape[1]] = ids[which]
        return tokens

    def classes(self, chunk: Chunk) -> np.ndarray:
        """`[instances, CLASS_COLUMNS]` numbers below `CLASS_VALUES`. All follow from the text alone."""
        surface = pl.col("surface")
        codes = {label: code for code, label in enumerate(self.labels, 1)}
        by_mention = (
            chunk.mentions.select(
                *(_bucket(pl.col(column)) for column in ("rank", "count", "repeat", "number")),
                label=pl.col("type").replace_strict(codes, default=0, return_dtype=pl.Int32),
                shape=surface.str.contains(r"^\p{Lu}")
                + 2 * surface.str.contains(r"\d")
                + 4 * surface.str.contains(" "),
                own=pl.col("is_own") + 2 * (pl.col("start") == UNNAMED),
                inside="is_inside",
                # The linker settles a shared name by the KB's facts, so its confidence would give those away.
                link=pl.when(pl.col("readings") > 1)
                .then(pl.col("readings").clip(2, 5))
                .otherwise(pl.col("confidence").fill_null(1) < 1),
            )
            .cast(pl.Int8)
            .to_numpy()
        )

        def distance(earlier: str, later: str) -> pl.Expr:
            return pl.lit(
                chunk.end("object", later).cast(pl.Int32) - chunk.end("subject", earlier).cast(pl.Int32)
            )

        sentences = distance("sentence", "sentence")
        characters = distance("end", "start")
        by_pair = (
            chunk.instances.select(
                places=_bucket(distance("place", "place")),
                sentences=_bucket(sentences),
                characters=pl.when(sentences > 0)
                .then(14)
                .when(characters < 0)
                .then(15)
                .otherwise(_bucket(characters // 2)),
                repeats=_bucket(pl.col("repeats")),
                path=pl.col("reversed").cast(pl.Int8).fill_null(2),
            )
            .cast(pl.Int8)
            .to_numpy()
        )
        return np.hstack(
            [*(by_mention[chunk.instances[f"{end}_mention"].to_numpy()] for end in ENDS), by_pair]
        )


def _bucket(number: pl.Expr) -> pl.Expr:
    return pl.sum_horizontal(number >= edge for edge in _BUCKETS)
